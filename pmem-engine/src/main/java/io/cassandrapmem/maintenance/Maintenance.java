package io.cassandrapmem.maintenance;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.memtable.Gate;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Room;
import io.cassandrapmem.partition.PartitionTree;
import io.cassandrapmem.partition.PurgeRules;
import io.cassandrapmem.store.Store;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one thread that looks after a heap. A round gives each kind of work, table and shard a bounded turn, and visits only
 * what is due, so an idle round costs a few lookups.
 */
public final class Maintenance {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);
    private static final NoSpamLogger RARE_LOG = NoSpamLogger.getLogger(LOG, 5, TimeUnit.MINUTES);
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int PARTITIONS_PER_TURN = 1000;
    private static final int GARBAGE_COMMITS_PER_TURN = 64;

    private final Store store;
    private final Worker worker;
    private final Defragmentation defragmentation;
    private final Pressure pressure;

    public Maintenance(HeapSettings settings, Store store) {
        this.store = store;

        this.defragmentation = new Defragmentation(store.forest());
        this.pressure = new Pressure(settings, store, defragmentation, this::wake);
        this.worker = new Worker("PmemMaintenance-" + settings.name, IDLE_NANOS, pressure::isHigh, this::round);
    }

    public Room room() {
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

    /** Like each kind of work, it returns whether more is due. */
    private boolean round() {
        pressure.warnIfHigh();
        boolean more = attempt(this::collectGarbage);
        for (HeapMemtable memtable : HeapMemtable.currentIn(store)) {
            more |= attempt(() -> purge(memtable));
        }
        // A walk can take minutes, and must not keep the space of a dropped table from coming back.
        return attempt(() -> defragmentation.walkOne(pressure.isHigh(), () -> {
                    collectGarbage();
                    return worker.pace();
                }))
                || more;
    }

    private boolean collectGarbage() {
        boolean more = false;
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            int commits = 0;
            while (commits < GARBAGE_COMMITS_PER_TURN && store.forest().collectGarbage(shard) && worker.pace()) {
                commits++;
            }
            more |= commits == GARBAGE_COMMITS_PER_TURN;
        }
        return more;
    }

    private boolean purge(HeapMemtable memtable) {
        Gate gate = memtable.standing().gate;
        PurgeRules rules = new TableRules(memtable);
        BooleanSupplier pace = () -> worker.pace() && !gate.isPaused() && !memtable.isSwitchedOut();
        boolean[] more = {false};
        // Before that, the commit log may still bring a row after the tombstone that shadows it.
        if (memtable.settle()) {
            memtable.generation().whileHeld(() -> {
                for (PartitionTree tree : memtable.generation().trees()) {
                    gate.tryTurn(() -> more[0] |= tree.purge(rules, PARTITIONS_PER_TURN, pace, this::report));
                }
            });
        }
        return more[0];
    }

    private boolean attempt(BooleanSupplier work) {
        try {
            return work.getAsBoolean();
        } catch (RuntimeException | AssertionError e) {
            report(e);
            return false;
        }
    }

    private void report(Throwable failure) {
        RARE_LOG.error(
                "Maintenance of the heap in {} failed, and will be tried again",
                store.heap().location(),
                failure);
    }
}
