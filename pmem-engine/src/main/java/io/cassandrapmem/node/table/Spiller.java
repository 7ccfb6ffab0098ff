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
 * Starts, retries and stops every spill of a node, on its own threads. Spills are independent: a spill that fails does
 * not keep another from running.
 *
 * <p>Invariants:
 *
 * <ul>
 *   <li>A generation has at most one {@link SpillTask}.
 *   <li>A generation that has been handed over has a spill until its rows are in SSTables, or a TRUNCATE or DROP has
 *       removed them.
 *   <li>From the return of {@link #suspend} until its pause is closed, no spill of that table is running.
 * </ul>
 *
 * <p>Any thread may call this class. {@link #lock} guards {@link #suspended}, {@link #started}, {@link #stopped}, every
 * change of {@link #spills}, and the phase and reasons of each spill. Attempts run without the lock, and a thread that
 * holds the lock never switches a memtable or takes a tracker's monitor. The lock is taken through {@link #locked},
 * which {@code @GuardedBy} cannot follow, so the methods that need the lock assert that it is held.
 */
public final class Spiller {
    private static final int THREADS = 3;

    /** Why a generation is to be spilled. */
    public enum Reason {
        /** The generation's heap is nearly full. The SSTables are absorbed again once they fit with a wide margin. */
        FULL_HEAP,
        /**
         * An operator asks for the spill, or an index build lacks heap space. The SSTables are not absorbed again until
         * {@code pmemtool absorb} or a restore calls {@link PmemTable#recall}.
         */
        REQUEST,
        /** The table is no longer eligible for a heap, or its schema names another memtable configuration. */
        MISPLACED,
        /** The generation is damaged. The spill keeps the rows that are still readable. */
        SCRUB,
        /**
         * The generation no longer takes writes. Every hand-over adds this reason. It is the only reason after a
         * TRUNCATE that did not finish, or for a generation that was switched out before a restart.
         */
        SWITCHED_OUT
    }

    private final Jobs jobs;
    private final ExecutorPlus threads = executorFactory().pooled("PmemSpill", THREADS);
    private final ReentrantLock lock = new ReentrantLock();
    /** Signalled when an attempt finishes, a spill ends, or the spiller stops. */
    private final Condition changed = lock.newCondition();
    /** The spills that have not ended. The methods that only report on spills read this map without the lock. */
    private final Map<HeapMemtable, SpillTask> spills = new ConcurrentHashMap<>();
    /** Holds a table once for each open pause from {@link #suspend}. */
    private final Multiset<PmemTable> suspended = HashMultiset.create();

    private boolean started;
    private boolean stopped;

    Spiller(Jobs jobs) {
        this.jobs = jobs;
    }

    /** Allows spills to run. Call this once the node's tables are open. */
    public void start() {
        locked(() -> {
            started = true;
            dispatch();
        });
    }

    /** Requests a background spill of a generation. If an earlier attempt has failed, its retry delay still applies. */
    public void request(HeapMemtable memtable, Reason reason) {
        locked(() -> addReason(memtable, reason));
    }

    /**
     * Spills a generation, and waits for one attempt. If that attempt fails after the generation has been switched out,
     * the spill is retried in the background.
     *
     * @throws IllegalStateException with the reason, if the attempt fails
     */
    public void spill(HeapMemtable memtable, Reason reason) {
        locked(() -> {
            // A running attempt began without this reason, and its failure would drop the reason.
            awaitWhile(spill -> spill.memtable.equals(memtable) && spill.phase == SpillTask.Phase.RUNNING);
            addReason(memtable, reason).ifPresent(spill -> complete(spill));
        });
    }

    /**
     * Waits until all the switched-out generations of a table have been spilled. A spill that has failed earlier is
     * retried at once.
     *
     * @throws IllegalStateException with the reason, if an attempt fails
     */
    public void complete(PmemTable table) {
        table.switchedOut().forEach(memtable -> spill(memtable, Reason.SWITCHED_OUT));
    }

    /** Retries each failed spill of a table at once, without waiting for its retry delay. */
    public void retryNow(PmemTable table) {
        locked(() -> spills.values().stream()
                .filter(spill -> spill.table().equals(table))
                .forEach(this::resume));
    }

    /** Waits until each spill of a table has ended, or has failed and awaits its retry. */
    public void awaitAttempts(PmemTable table) {
        locked(() -> awaitWhile(spill -> spill.table().equals(table) && spill.hasPendingAttempt()));
    }

    /**
     * Waits until each spill that exists now, of any table, has ended or awaits its retry. A drain calls this first.
     */
    public void awaitAttempts() {
        locked(() -> {
            List<SpillTask> begun = List.copyOf(spills.values());
            awaitWhile(spill -> begun.contains(spill) && spill.hasPendingAttempt());
        });
    }

    /**
     * Cancels a table's running spills and waits for them to stop. No spill of the table runs until the returned pause
     * is closed.
     */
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

    /** Marks a generation as removed, and ends its spill if it has one. The generation's table must be suspended. */
    void forget(HeapMemtable memtable) {
        locked(() -> {
            assert suspended.contains(memtable.table()) : "the table must be suspended";
            memtable.markRemoved();
            Optional.ofNullable(spills.get(memtable)).ifPresent(this::end);
        });
    }

    /**
     * Cancels all spills and waits for them to stop. The next start resumes a spill if a newer generation of the table
     * is stored. Otherwise the generation takes writes again, because a successor is stored only by its first write.
     */
    public void stop() {
        locked(() -> {
            stopped = true;
            cancel(spill -> true);
            changed.signalAll();
        });
    }

    /** Returns the spills of a heap's generations that are queued or running, and so can be expected to free space. */
    public List<SpillTask> underWayIn(Store store) {
        return spills.values().stream()
                .filter(spill -> spill.memtable.generation().store().equals(store) && spill.isUnderWay())
                .collect(Collectors.toList());
    }

    /** Whether a spill of a table has put its SSTables in the table's folder, and has not ended. */
    boolean isInstalling(PmemTable table) {
        return spills.values().stream().anyMatch(spill -> spill.table().equals(table) && spill.hasPublished());
    }

    /** Estimates the bytes that the spills of a table have yet to write. */
    public long remainingBytes(PmemTable table) {
        return spills.values().stream()
                .filter(spill -> spill.table().equals(table))
                .mapToLong(SpillTask::remainingBytes)
                .sum();
    }

    /**
     * Adds a reason to the generation's spill, creating the spill if there is none, and queues the spills that are due.
     * Returns the spill, or empty if the generation has been removed from its table.
     */
    private Optional<SpillTask> addReason(HeapMemtable memtable, Reason reason) {
        assert lock.isHeldByCurrentThread();
        if (memtable.isRemoved()) {
            return Optional.empty();
        }
        SpillTask spill = spills.computeIfAbsent(
                memtable, first -> new SpillTask(memtable, jobs.create(Job.Kind.SPILL, memtable.table())));
        spill.reasons.add(reason);
        dispatch();
        return Optional.of(spill);
    }

    /** Makes the spill run one more attempt and waits for it. Throws unless the generation has been removed by then. */
    private void complete(SpillTask spill) {
        assert lock.isHeldByCurrentThread();
        resume(spill);
        awaitWhile(other -> other.equals(spill) && spill.hasPendingAttempt());
        if (!spill.memtable.isRemoved()) {
            throw stopped ? new IllegalStateException("The node has been drained.") : spill.failure();
        }
    }

    /** Makes a spill that awaits its retry due at once. */
    private void resume(SpillTask spill) {
        assert lock.isHeldByCurrentThread();
        if (spill.phase == SpillTask.Phase.AWAITING_RETRY) {
            spill.phase = SpillTask.Phase.DUE;
            dispatch();
        }
    }

    /** Queues every spill that is due and may run. */
    private void dispatch() {
        assert lock.isHeldByCurrentThread();
        for (SpillTask spill : spills.values()) {
            if (spill.phase == SpillTask.Phase.DUE && mayRun(spill)) {
                spill.phase = SpillTask.Phase.QUEUED;
                spill.job.markQueued();
                threads.execute(() -> run(spill));
            }
        }
    }

    private boolean mayRun(SpillTask spill) {
        assert lock.isHeldByCurrentThread();
        return started && !stopped && !suspended.contains(spill.table());
    }

    /** Makes one attempt on a spill thread, unless the spill has ended or may no longer run since it was queued. */
    private void run(SpillTask spill) {
        Set<Reason> reasons = EnumSet.noneOf(Reason.class);
        locked(() -> {
            if (spill.phase == SpillTask.Phase.QUEUED) {
                spill.phase = mayRun(spill) ? SpillTask.Phase.RUNNING : SpillTask.Phase.DUE;
                spill.cancelled = false;
                reasons.addAll(spill.phase == SpillTask.Phase.RUNNING ? spill.reasons : Set.of());
            }
        });
        // A spill always has a reason, so an empty copy means that the spill did not enter the phase RUNNING.
        if (!reasons.isEmpty()) {
            boolean succeeded = spill.job.attempt(() -> spill.attempt(reasons));
            locked(() -> finish(spill, succeeded));
        }
    }

    /**
     * Sets the phase that follows an attempt. A spill that met damage gets no timed retry: it waits for a scrub or
     * another explicit retry.
     */
    private void finish(SpillTask spill, boolean succeeded) {
        assert lock.isHeldByCurrentThread();
        assert spill.phase == SpillTask.Phase.RUNNING : spill.phase;
        if (succeeded) {
            end(spill);
        } else if (spill.cancelled) {
            spill.phase = SpillTask.Phase.DUE;
            dispatch();
        } else {
            spill.recordFailure();
            if (spill.reasons.isEmpty()) {
                end(spill);
            } else if (!spill.job.hasMetDamage()) {
                jobs.afterPause(spill.job, () -> locked(() -> retry(spill)));
            }
        }
        changed.signalAll();
    }

    /** Runs when the retry delay has passed. Ends the spill if it is no longer wanted, and otherwise makes it due. */
    private void retry(SpillTask spill) {
        assert lock.isHeldByCurrentThread();
        if (spill.phase == SpillTask.Phase.AWAITING_RETRY && !spill.isStillWanted()) {
            end(spill);
        }
        resume(spill);
    }

    private void end(SpillTask spill) {
        assert lock.isHeldByCurrentThread();
        spill.phase = SpillTask.Phase.ENDED;
        spills.remove(spill.memtable, spill);
        spill.job.end();
        changed.signalAll();
    }

    /** Cancels the running spills that match, and waits until none of them is running. The wait releases the lock. */
    private void cancel(Predicate<SpillTask> which) {
        assert lock.isHeldByCurrentThread();
        Predicate<SpillTask> running = which.and(spill -> spill.phase == SpillTask.Phase.RUNNING);
        spills.values().stream().filter(running).forEach(spill -> spill.cancelled = true);
        while (spills.values().stream().anyMatch(running)) {
            changed.awaitUninterruptibly();
        }
    }

    /** Waits while any spill meets the condition, or until the spiller stops. The wait releases the lock. */
    private void awaitWhile(Predicate<SpillTask> condition) {
        assert lock.isHeldByCurrentThread();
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
