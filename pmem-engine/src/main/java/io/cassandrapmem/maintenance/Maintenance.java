package io.cassandrapmem.maintenance;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.store.Store;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one thread that looks after a heap. Each round does only what is due, so an idle one costs a few lookups. */
public final class Maintenance {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);
    private static final NoSpamLogger RARE_LOG = NoSpamLogger.getLogger(LOG, 5, TimeUnit.MINUTES);
    private static final long ROUND_MILLIS = 1000;

    private final Store store;
    private final Thread thread;
    private volatile boolean stopping;

    public Maintenance(String name, Store store) {
        this.store = store;
        this.thread = new Thread(this::run, "PmemMaintenance-" + name);
        thread.setDaemon(true);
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
            try {
                collectGarbage();
            } catch (RuntimeException e) {
                RARE_LOG.error(
                        "Maintenance of the heap in {} failed, and will be tried again",
                        store.heap().location(),
                        e);
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(ROUND_MILLIS));
        }
    }

    private void collectGarbage() {
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            while (!stopping && store.forest().collectGarbage(shard)) {
                LockSupport.parkNanos(1);
            }
        }
    }
}
