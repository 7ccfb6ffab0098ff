package io.cassandrapmem.node.table;

import static org.apache.cassandra.concurrent.ExecutorFactory.Global.executorFactory;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.storage.store.Store;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.cassandra.concurrent.ExecutorPlus;

/**
 * Starts, retries and stops every spill of a node, on threads of its own. Each generation has at most one {@link SpillTask}, which
 * is independent of all others: one that fails keeps no other from running.
 *
 * <p>A generation that is switched out has a spill until its rows are in SSTables, or a TRUNCATE or DROP has removed them.
 * {@link #lock} guards the spills' phases and reasons, and is never held during a call into Cassandra.
 */
public final class Spiller {
    private static final int THREADS = 3;

    /** Why a generation is to be spilled. */
    public enum Reason {
        /** Its heap is nearly full. The SSTables stay out of the heap. */
        FULL_HEAP,
        /** An operator, or an index build without room, asks for it. The SSTables stay out of the heap. */
        REQUEST,
        /** The table's schema no longer fits this heap. */
        MISPLACED,
        /** It is damaged, and what is readable is to be kept. */
        SCRUB,
        /** It was switched out by a TRUNCATE that did not finish, or before a restart. */
        SWITCHED_OUT
    }

    private final Jobs jobs;
    private final ExecutorPlus threads = executorFactory().pooled("PmemSpill", THREADS);
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition changed = lock.newCondition();
    private final Map<HeapMemtable, SpillTask> spills = new ConcurrentHashMap<>();
    private final Multiset<PmemTable> suspended = HashMultiset.create();
    private boolean started;
    private boolean stopped;

    Spiller(Jobs jobs) {
        this.jobs = jobs;
    }

    /** Lets spills run, once the node's tables are open. */
    public void start() {
        locked(() -> {
            started = true;
            dispatch();
        });
    }

    /** Has a generation spilled in the background. A spill of it that has failed keeps to its pause. */
    public void request(HeapMemtable memtable, Reason reason) {
        locked(() -> spillOf(memtable, reason));
    }

    /**
     * Spills a generation, and waits for one attempt. If the generation is switched out by then, further attempts follow.
     *
     * @throws IllegalStateException if the attempt fails, and says why
     */
    public void spill(HeapMemtable memtable, Reason reason) {
        locked(() -> spillOf(memtable, reason).ifPresent(spill -> complete(spill)));
    }

    /**
     * Waits until a table has no generation that is switched out. A spill that has failed is tried again at once.
     *
     * @throws IllegalStateException if one fails, and says why
     */
    public void complete(PmemTable table) {
        table.switchedOut().forEach(memtable -> spill(memtable, Reason.SWITCHED_OUT));
    }

    /** Ends the pause of each failed spill of a table. */
    public void retryNow(PmemTable table) {
        locked(() -> spills.values().stream()
                .filter(spill -> spill.table().equals(table))
                .forEach(this::resume));
    }

    /** Waits until each spill of a table has ended, or has failed and pauses. */
    public void awaitAttempts(PmemTable table) {
        locked(() -> awaitWhile(spill -> spill.table().equals(table) && spill.isBusy()));
    }

    /** The same for all tables, before a drain. */
    public void awaitAttempts() {
        locked(() -> {
            List<SpillTask> begun = List.copyOf(spills.values());
            awaitWhile(spill -> begun.contains(spill) && spill.isBusy());
        });
    }

    /** Cancels a table's running spills, and begins none until the pause is closed. */
    Pause suspend(PmemTable table) {
        locked(() -> {
            suspended.add(table);
            cancel(spill -> spill.table().equals(table));
        });
        return () -> locked(() -> {
            suspended.remove(table);
            dispatch();
        });
    }

    /** Ends the spill of a generation that has been removed. Its table must be suspended. */
    void forget(HeapMemtable memtable) {
        locked(() -> {
            memtable.markRemoved();
            Optional.ofNullable(spills.get(memtable)).ifPresent(this::end);
        });
    }

    /** Cancels all spills. The next start resumes those whose generations are switched out. */
    public void stop() {
        locked(() -> {
            stopped = true;
            cancel(spill -> true);
            changed.signalAll();
        });
    }

    /** The spills out of a heap that are queued or running, and so can be expected to make room. */
    public List<SpillTask> underWayIn(Store store) {
        return spills.values().stream()
                .filter(spill -> spill.memtable.generation().store().equals(store) && spill.isUnderWay())
                .collect(Collectors.toList());
    }

    /** Whether a spill of a table has put its SSTables in the table's folder, and has not ended. */
    boolean isInstalling(PmemTable table) {
        return spills.values().stream().anyMatch(spill -> spill.table().equals(table) && spill.hasPublished());
    }

    /** About how many bytes the spills of a table have yet to write. */
    public long remainingBytes(PmemTable table) {
        return spills.values().stream()
                .filter(spill -> spill.table().equals(table))
                .mapToLong(SpillTask::remainingBytes)
                .sum();
    }

    /** Empty if the generation has left its table. */
    private Optional<SpillTask> spillOf(HeapMemtable memtable, Reason reason) {
        if (memtable.isRemoved()) {
            return Optional.empty();
        }
        SpillTask spill = spills.computeIfAbsent(
                memtable, first -> new SpillTask(memtable, jobs.create(Job.Kind.SPILL, memtable.table())));
        spill.reasons.add(reason);
        dispatch();
        return Optional.of(spill);
    }

    private void complete(SpillTask spill) {
        // An attempt that is running began without the caller's reason, so its failure does not count.
        awaitWhile(other -> other.equals(spill) && spill.phase == SpillTask.Phase.RUNNING);
        resume(spill);
        awaitWhile(other -> other.equals(spill) && spill.isBusy());
        if (!spill.memtable.isRemoved()) {
            throw stopped ? new IllegalStateException("The node has been drained.") : spill.failure();
        }
    }

    private void resume(SpillTask spill) {
        if (spill.phase == SpillTask.Phase.RESTING) {
            spill.phase = SpillTask.Phase.DUE;
            dispatch();
        }
    }

    private void dispatch() {
        for (SpillTask spill : spills.values()) {
            if (spill.phase == SpillTask.Phase.DUE && mayRun(spill)) {
                spill.phase = SpillTask.Phase.QUEUED;
                spill.job.markQueued();
                threads.execute(() -> run(spill));
            }
        }
    }

    private boolean mayRun(SpillTask spill) {
        return started && !stopped && !suspended.contains(spill.table());
    }

    private void run(SpillTask spill) {
        Set<Reason> reasons = EnumSet.noneOf(Reason.class);
        locked(() -> {
            if (spill.phase == SpillTask.Phase.QUEUED) {
                spill.phase = mayRun(spill) ? SpillTask.Phase.RUNNING : SpillTask.Phase.DUE;
                spill.cancelled = false;
                reasons.addAll(spill.phase == SpillTask.Phase.RUNNING ? spill.reasons : Set.of());
            }
        });
        if (!reasons.isEmpty()) {
            boolean succeeded = spill.job.attempt(() -> spill.attempt(reasons));
            locked(() -> finish(spill, succeeded));
        }
    }

    private void finish(SpillTask spill, boolean succeeded) {
        if (succeeded) {
            end(spill);
        } else if (spill.cancelled) {
            spill.phase = SpillTask.Phase.DUE;
            dispatch();
        } else {
            spill.rest();
            if (spill.reasons.isEmpty()) {
                end(spill);
            } else if (!spill.job.hasMetDamage()) {
                jobs.afterPause(spill.job, () -> locked(() -> retry(spill)));
            }
        }
        changed.signalAll();
    }

    private void retry(SpillTask spill) {
        if (spill.phase == SpillTask.Phase.RESTING && !spill.isStillWanted()) {
            end(spill);
        }
        resume(spill);
    }

    private void end(SpillTask spill) {
        spill.phase = SpillTask.Phase.ENDED;
        spills.remove(spill.memtable, spill);
        spill.job.end();
        changed.signalAll();
    }

    private void cancel(Predicate<SpillTask> which) {
        Predicate<SpillTask> running = which.and(spill -> spill.phase == SpillTask.Phase.RUNNING);
        spills.values().stream().filter(running).forEach(spill -> spill.cancelled = true);
        while (spills.values().stream().anyMatch(running)) {
            changed.awaitUninterruptibly();
        }
    }

    private void awaitWhile(Predicate<SpillTask> condition) {
        while (!stopped && spills.values().stream().anyMatch(condition)) {
            changed.awaitUninterruptibly();
        }
    }

    private void locked(Runnable work) {
        lock.lock();
        try {
            work.run();
        } finally {
            lock.unlock();
        }
    }
}
