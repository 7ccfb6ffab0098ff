package io.cassandrapmem.maintenance;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Room;
import io.cassandrapmem.partition.PartitionTree;
import io.cassandrapmem.partition.PurgeRules;
import io.cassandrapmem.store.Generation;
import io.cassandrapmem.store.Store;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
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
    private final Thread thread;
    private final Defragmentation defragmentation;
    private final Pressure pressure;
    private final Throttle throttle;
    private volatile boolean stopping;

    public Maintenance(HeapSettings settings, Store store) {
        this.store = store;
        this.thread = new Thread(this::run, "PmemMaintenance-" + settings.name);
        this.defragmentation = new Defragmentation(store.forest());
        this.pressure = new Pressure(settings, store, defragmentation, () -> LockSupport.unpark(thread));
        this.throttle = new Throttle(pressure::isHigh);
        thread.setDaemon(true);
    }

    public Room room() {
        return pressure;
    }

    public void start() {
        thread.start();
    }

    /** Returns once no commit of its own is under way. */
    public void stop() {
        stopping = true;
        LockSupport.unpark(thread);
        Uninterruptibles.joinUninterruptibly(thread);
    }

    private void run() {
        while (!stopping) {
            if (!round()) {
                LockSupport.parkNanos(IDLE_NANOS);
                throttle.caughtUp();
            }
        }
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
                    return pace();
                }))
                || more;
    }

    private boolean collectGarbage() {
        boolean more = false;
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            int commits = 0;
            while (commits < GARBAGE_COMMITS_PER_TURN && store.forest().collectGarbage(shard) && pace()) {
                commits++;
            }
            more |= commits == GARBAGE_COMMITS_PER_TURN;
        }
        return more;
    }

    private boolean purge(HeapMemtable memtable) {
        Generation generation = memtable.generation();
        if (!generation.hold()) {
            return false;
        }
        try {
            boolean more = false;
            PurgeRules rules = new TableRules(memtable);
            for (PartitionTree tree : generation.trees()) {
                more |= tree.purge(rules, PARTITIONS_PER_TURN, () -> pace() && !memtable.isSwitchedOut(), this::report);
            }
            return more;
        } finally {
            generation.release();
        }
    }

    private boolean pace() {
        throttle.restIfDue();
        return !stopping;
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
