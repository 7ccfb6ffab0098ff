package io.cassandrapmem.node.maintenance;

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
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/**
 * The one thread that looks after a heap. A round gives each kind of work, table and shard a bounded turn, and visits only
 * what is due, so an idle round costs a few lookups. Each kind of work is a job of its own, so one that fails stops no other.
 */
public final class Maintenance {
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int PARTITIONS_PER_TURN = 1000;
    private static final int GARBAGE_COMMITS_PER_TURN = 64;

    private final Store store;
    private final PmemTables tables;
    private final Worker worker;
    private final Defragmentation defragmentation;
    private final FillMonitor pressure;
    private final Job collecting;
    private final Job defragmenting;
    private final Job recording;

    /**
     * The space that belonged to no live generation for a whole second without any garbage to collect: what lies behind
     * damage, and retired generations that a reader still holds. It is not on its way back.
     */
    private volatile long strandedBytes;
    /** The least of such space since {@link #watchedSinceNanos}. Only the worker's thread uses the two. */
    private long leastUnownedBytes;

    private long watchedSinceNanos = System.nanoTime();
    /** Whether the round under way has left work that is due. Only the worker's thread uses it. */
    private boolean more;

    public Maintenance(HeapSettings settings, Store store, PmemTables tables) {
        this.store = store;
        this.tables = tables;
        this.defragmentation = new Defragmentation(store.forest());
        this.pressure = new FillMonitor(settings, store, tables, this::freeingBytes, this::wake);
        this.worker = new Worker("PmemMaintenance-" + settings.name, IDLE_NANOS, pressure::isHigh, this::round);
        Job.Subject heap = Job.Subject.of(settings.name, "");
        this.collecting = tables.jobs.create(Job.Kind.UPKEEP, heap);
        this.defragmenting = tables.jobs.create(Job.Kind.UPKEEP, heap);
        this.recording = tables.jobs.create(Job.Kind.UPKEEP, heap);
    }

    public FillMonitor pressure() {
        return pressure;
    }

    public void start() {
        worker.start();
    }

    public void stop() {
        worker.stop();
    }

    private void wake() {
        worker.wake();
    }

    private long freeingBytes() {
        return (collecting.problem().isPresent() ? 0 : Math.max(0, unownedBytes() - strandedBytes))
                + (defragmenting.problem().isPresent() ? 0 : defragmentation.dueBytes(true));
    }

    private long unownedBytes() {
        return store.heap().usedBytes()
                - store.generations().stream().mapToLong(Generation::sizeBytes).sum();
    }

    /** Returns whether more is due. */
    private boolean round() {
        if (!store.heap().takesWrites()) {
            return false;
        }
        more = false;
        pressure.warnIfHigh();
        recording.attemptIfDue(this::checkRecords);
        collecting.attemptIfDue(this::collectGarbage);
        for (HeapMemtable memtable : tables.writableIn(store)) {
            memtable.table().purge.attemptIfDue(() -> purge(memtable));
        }
        // A walk can take minutes, and must not keep the space of a dropped table from coming back.
        defragmenting.attemptIfDue(() -> {
            boolean walked = defragmentation.walkOne(pressure.isHigh(), () -> {
                collecting.attemptIfDue(this::collectGarbage);
                return worker.pace();
            });
            more |= walked;
        });
        return more;
    }

    /** The heap retries its witness and its growth by itself. This shows their failures among the jobs. */
    private void checkRecords() {
        store.vacateIfEmpty();
        store.heap().witnessFailure().or(store.heap()::growthFailure).ifPresent(problem -> {
            throw new JobBlockedException(problem);
        });
    }

    private void collectGarbage() {
        boolean found = false;
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            int commits = 0;
            while (commits < GARBAGE_COMMITS_PER_TURN && store.forest().collectGarbage(shard) && worker.pace()) {
                commits++;
            }
            found |= commits > 0;
            more |= commits == GARBAGE_COMMITS_PER_TURN;
        }
        noteUnowned(found ? 0 : unownedBytes());
    }

    /** One look is not enough, since a generation is retired a moment before it becomes garbage. */
    private void noteUnowned(long bytes) {
        leastUnownedBytes = Math.min(leastUnownedBytes, bytes);
        if (System.nanoTime() - watchedSinceNanos >= IDLE_NANOS) {
            strandedBytes = leastUnownedBytes;
            leastUnownedBytes = bytes;
            watchedSinceNanos = System.nanoTime();
        } else {
            strandedBytes = Math.min(strandedBytes, bytes);
        }
    }

    /** A partition that cannot be purged holds up no other, and fails the job at the end. */
    private void purge(HeapMemtable memtable) {
        TableGate gate = memtable.table().gate;
        PurgeRules rules = new TablePurgeRules(memtable);
        BooleanSupplier pace = () -> worker.pace() && !gate.isPaused() && !memtable.isSwitchedOut();
        AtomicReference<RuntimeException> failure = new AtomicReference<>();
        // Before the table is settled, the commit log may still bring a row after the tombstone that shadows it.
        if (memtable.table().settle()) {
            memtable.generation().whileHeld(() -> {
                for (PartitionTree tree : memtable.generation().trees()) {
                    gate.tryTurn(() -> more |= tree.purge(rules, PARTITIONS_PER_TURN, pace, failure::set));
                }
            });
        }
        // While other partitions are due, the pause that follows a failure would hold them up.
        if (failure.get() != null && !more) {
            throw failure.get();
        }
    }
}
