package io.cassandrapmem.node.lifecycle;

import com.google.common.util.concurrent.Uninterruptibles;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Shuts the heaps down if the JVM exits before the node can drain: the start is refused, or SIGTERM interrupts it.
 * Without that, an open heap would look as if the node had crashed, and would have no {@link SavedHeap} for a reboot.
 *
 * <p>A heap that is still opening has outdated its saved copy, and cannot be saved again yet. So the exit waits from
 * the creation of this object until {@link #allow}, except in {@link #allowDuring}. Only the startup thread calls the
 * methods that are not private.
 */
final class EarlyExit {
    private static final Logger LOG = LoggerFactory.getLogger(EarlyExit.class);

    /** The wait has a bound, because the startup thread may hang on a disk, or may itself be the thread that exits. */
    private static final long WAIT_SECONDS = 60;

    /** Has one permit while the exit is allowed. The exit never returns the permit, so no further heap opens. */
    private final Semaphore permission = new Semaphore(0);

    private volatile Runnable shutDown;

    private EarlyExit(Runnable shutDown) {
        this.shutDown = shutDown;
    }

    /** Makes the JVM's exit run {@code shutDown}. Must be called before the first heap opens. */
    static EarlyExit installHook(Runnable shutDown) {
        EarlyExit exit = new EarlyExit(shutDown);
        Runtime.getRuntime().addShutdownHook(new Thread(exit::exit, "PmemShutdown"));
        return exit;
    }

    void setShutDown(Runnable shutDown) {
        this.shutDown = shutDown;
    }

    /** Runs long work that an exit may safely interrupt. Never returns if the JVM has begun to exit. */
    void allowDuring(Runnable work) {
        permission.release();
        try {
            work.run();
        } finally {
            permission.acquireUninterruptibly();
        }
    }

    void allow() {
        permission.release();
    }

    private void exit() {
        if (!permission.tryAcquire()) {
            LOG.info("The node stops once the heap that is opening is open");
            if (!Uninterruptibles.tryAcquireUninterruptibly(permission, WAIT_SECONDS, TimeUnit.SECONDS)) {
                LOG.error(
                        "A heap has not opened in {} seconds, and is neither shut down nor saved. Start the node and"
                                + " drain it before a reboot.",
                        WAIT_SECONDS);
            }
        }
        shutDown.run();
    }
}
