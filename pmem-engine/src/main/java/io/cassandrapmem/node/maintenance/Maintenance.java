package io.cassandrapmem.node.maintenance;

import static org.apache.cassandra.concurrent.ExecutorFactory.Global.executorFactory;

import com.google.common.collect.Lists;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.table.TableGate;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Runs the background work of one heap on one thread: garbage collection, purging, compression and
 * defragmentation. A round gives each kind of work, table and shard a bounded turn, and visits only what is due, so an
 * idle round costs a few lookups. Each kind of work is a separate job, so a failure of one kind does not stop the
 * others. While the heap needs more than one core, a {@link Crew} purges several shards at once.
 *
 * <p>Only the worker's thread changes the mutable fields. Writing threads read the volatile {@link #strandedBytes}
 * through the {@link FillMonitor}.
 */
public final class Maintenance {
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int PARTITIONS_PER_TURN = 1000;
    private static final int GARBAGE_COMMITS_PER_TURN = 64;
    private static final int NOTICEABLE_DIVISOR = 100;

    /** The next delta fills the gaps that a flushed delta leaves, so such a heap is defragmented only when it must be. */
    private final boolean hasDeltas;

    private final Store store;
    private final PmemTables tables;
    private final Worker worker;
    private final CoreShare coreShare;
    private final Crew crew;
    private final Defragmentation defragmentation;
    private final CompressionUpkeep compression;
    private final FillMonitor fillMonitor;
    private final Job collecting;
    private final Job defragmenting;
    private final Job heapChecks;

    /**
     * The used space that has belonged to no live generation for a whole second in which there was no garbage to
     * collect: blocks that damage has made unreachable, and retired generations that a reader still holds. This space
     * is not about to be freed, so writes must not wait for it.
     */
    private volatile long strandedBytes;
    /** The lowest value passed to {@link #updateStrandedBytes} since {@link #watchedSinceNanos}. */
    private long leastUnownedBytes;

    private long watchedSinceNanos = System.nanoTime();
    /** Whether the current round has left work undone that is due. */
    private boolean moreIsDue;

    public Maintenance(HeapSettings settings, Store store, PmemTables tables) {
        this.hasDeltas = settings.diskCopy;
        this.store = store;
        this.tables = tables;
        this.defragmentation = new Defragmentation(store.forest());
        this.compression = new CompressionUpkeep(settings);
        this.fillMonitor = new FillMonitor(settings, store, tables, this::freeingBytes, this::wake);
        this.coreShare = CoreShare.of(store.heap());
        this.worker = new Worker("PmemMaintenance-" + settings.name, IDLE_NANOS, this::cores, this::round);
        // The pool needs no shutdown: the worker waits for its helpers, and idle threads end by themselves.
        this.crew = new Crew(executorFactory().pooled("PmemPurge-" + settings.name, coreShare.cores));
        Job.Subject heap = Job.Subject.of(settings.name, "");
        this.collecting = tables.jobs.create(Job.Kind.UPKEEP, heap);
        this.defragmenting = tables.jobs.create(Job.Kind.UPKEEP, heap);
        this.heapChecks = tables.jobs.create(Job.Kind.UPKEEP, heap);
    }

    public FillMonitor fillMonitor() {
        return fillMonitor;
    }

    public void start() {
        worker.start();
    }

    public void stop() {
        worker.stop();
    }

    /** Returns how many cores maintenance may use now, which is usually a fraction of one. */
    private double cores() {
        return Math.max(coreShare.at(System.nanoTime()), fillMonitor.isHigh() ? 1 : 0);
    }

    private void wake() {
        worker.wake();
    }

    /**
     * Returns the bytes that garbage collection and defragmentation are about to free. A failing job contributes
     * nothing.
     */
    private long freeingBytes() {
        return (collecting.problem().isPresent() ? 0 : Math.max(0, unownedBytes() - strandedBytes))
                + (defragmenting.problem().isPresent() ? 0 : defragmentation.dueBytes(true));
    }

    /** Returns whether garbage collection or defragmentation is about to free a noticeable part of the heap. */
    public boolean isFreeingSpace() {
        boolean isFreeing = freeingBytes() > store.heap().usableBytes() / NOTICEABLE_DIVISOR;
        if (isFreeing) {
            wake();
        }
        return isFreeing;
    }

    /** Returns the used bytes that belong to no live generation. */
    private long unownedBytes() {
        return store.heap().usedBytes()
                - store.generations().stream().mapToLong(Generation::sizeBytes).sum();
    }

    /** Runs one round, and returns whether more work is due. */
    private boolean round() {
        if (!store.heap().takesWrites()) {
            return false;
        }
        moreIsDue = false;
        fillMonitor.warnIfHigh();
        heapChecks.attemptIfDue(this::checkHeap);
        collecting.attemptIfDue(this::collectGarbage);
        for (HeapMemtable memtable : tables.writableIn(store)) {
            memtable.table().purge.attemptIfDue(() -> purge(memtable));
            memtable.table().compression.attemptIfDue(() -> compress(memtable));
        }
        // Defragmenting a shard can take minutes. Garbage is collected between its steps, so that the space of a
        // dropped table is not held up.
        defragmenting.attemptIfDue(() -> {
            boolean isUrgent = fillMonitor.isHigh();
            boolean walked = (isUrgent || !hasDeltas)
                    && defragmentation.walkOne(isUrgent, () -> {
                        collecting.attemptIfDue(this::collectGarbage);
                        return worker.pace();
                    });
            moreIsDue |= walked;
        });
        if (!moreIsDue) {
            coreShare.caughtUp();
        }
        return moreIsDue;
    }

    /**
     * Retries recording that the heap is empty and dropping discarded trees, if either is pending. Reports a failure to
     * write the heap's witness or to grow the heap as a failure of this job; the heap retries those two by itself.
     */
    private void checkHeap() {
        store.clearOccupancyIfEmpty();
        store.retryDrops();
        store.heap().witnessFailure().or(store.heap()::growthFailure).ifPresent(problem -> {
            throw new JobBlockedException(problem);
        });
    }

    private void collectGarbage() {
        assert worker.isCurrentThread();
        boolean found = false;
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            int commits = 0;
            while (commits < GARBAGE_COMMITS_PER_TURN && store.forest().collectGarbage(shard) && worker.pace()) {
                commits++;
            }
            found |= commits > 0;
            moreIsDue |= commits == GARBAGE_COMMITS_PER_TURN;
        }
        updateStrandedBytes(found ? 0 : unownedBytes());
    }

    /**
     * Keeps {@link #strandedBytes} at the lowest unowned space seen over at least a second. A single measurement is not
     * enough, because a generation is retired a moment before its blocks become garbage.
     *
     * @param bytes the unowned space, or 0 if garbage was just collected
     */
    private void updateStrandedBytes(long bytes) {
        leastUnownedBytes = Math.min(leastUnownedBytes, bytes);
        if (System.nanoTime() - watchedSinceNanos >= IDLE_NANOS) {
            strandedBytes = leastUnownedBytes;
            leastUnownedBytes = bytes;
            watchedSinceNanos = System.nanoTime();
        } else {
            strandedBytes = Math.min(strandedBytes, bytes);
        }
    }

    private void compress(HeapMemtable memtable) {
        TableGate gate = memtable.table().gate;
        Generation generation = memtable.generation();
        BooleanSupplier pace = () -> worker.pace() && !gate.isPaused() && !memtable.isSwitchedOut();
        generation.whileHeld(() -> gate.tryTurn(() -> {
            boolean isUnfinished =
                    compression.recompressSome(generation, pace) || compression.reviewIfDue(generation, pace);
            moreIsDue |= isUnfinished;
        }));
    }

    /**
     * Purges the generation's partitions that are due. A partition that cannot be purged does not delay the others; its
     * failure is thrown once no more work is due.
     */
    private void purge(HeapMemtable memtable) {
        assert worker.isCurrentThread();
        TableGate gate = memtable.table().gate;
        PurgeRules rules = new TablePurgeRules(memtable);
        BooleanSupplier pace = () -> (worker.isCurrentThread() ? worker.pace() : !worker.isStopping())
                && !gate.isPaused()
                && !memtable.isSwitchedOut();
        AtomicReference<RuntimeException> failure = new AtomicReference<>();
        AtomicBoolean hasBacklog = new AtomicBoolean();
        Consumer<PartitionTree> purgeShard = tree -> {
            if (tree.purge(rules, PARTITIONS_PER_TURN, pace, failure::set)) {
                hasBacklog.set(true);
            }
        };
        // Until the table is settled, commit log replay could restore a row after the tombstone that shadows the row
        // has been purged.
        if (memtable.table().settle()) {
            Generation generation = memtable.generation();
            generation.whileHeld(() -> {
                for (List<PartitionTree> trees : Lists.partition(generation.trees(), (int) Math.ceil(cores()))) {
                    gate.tryTurn(() -> crew.forEach(trees, purgeShard));
                }
            });
        }
        moreIsDue |= hasBacklog.get();
        // A job pauses after a failure. While more work is due, that pause would delay other partitions.
        if (failure.get() != null && !moreIsDue) {
            throw failure.get();
        }
    }
}
