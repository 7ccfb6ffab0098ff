package io.cassandrapmem.node.lifecycle;

import com.google.common.annotations.VisibleForTesting;
import com.google.common.util.concurrent.Uninterruptibles;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Shuts the heaps down if the JVM exits before the node can drain: the start is refused, or SIGTERM interrupts it.
 * Without that, an open heap would look as if the node had crashed, and would have no {@link SavedHeap} for a reboot.
 *
 * <p>A heap that is still opening has outdated its saved copy, and cannot be saved again yet. So the exit waits from
 * the creation of this object until {@link #allow}, except in {@link #allowDuring}. The exiting thread calls
 * {@link #exit}, and the startup thread calls all other methods.
 */
final class EarlyExit {
    private static final Logger LOG = LoggerFactory.getLogger(EarlyExit.class);

    /** The wait has a bound, because the startup thread may hang on a disk, or may itself be the thread that exits. */
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private final Duration patience;

    /** Has one permit while the exit is allowed. */
    private final Semaphore permission = new Semaphore(0);

    private volatile Runnable shutDown;
    private volatile boolean isExiting;
    private volatile boolean isForbidden;

    @VisibleForTesting
    EarlyExit(Runnable shutDown, Duration patience) {
        this.shutDown = shutDown;
        this.patience = patience;
    }

    /** Makes the JVM's exit run {@code shutDown}. Must be called before the first heap opens. */
    static EarlyExit installHook(Runnable shutDown) {
        EarlyExit exit = new EarlyExit(shutDown, PATIENCE);
        Runtime.getRuntime().addShutdownHook(new Thread(exit::exit, "PmemShutdown"));
        return exit;
    }

    void setShutDown(Runnable shutDown) {
        this.shutDown = shutDown;
    }

    /**
     * Runs long work that an exit may safely interrupt. Never returns if the JVM has begun to exit, so that no further
     * heap opens.
     */
    void allowDuring(Runnable work) {
        permission.release();
        try {
            work.run();
        } finally {
            while (isExiting) {
                LockSupport.park(this);
            }
            permission.acquireUninterruptibly();
        }
    }

    /** Runs long work that the exit waits for without a bound, as it does for the saving of an open heap. */
    void forbidDuring(Runnable work) {
        isForbidden = true;
        try {
            work.run();
        } finally {
            isForbidden = false;
        }
    }

    void allow() {
        permission.release();
    }

    @VisibleForTesting
    void exit() {
        isExiting = true;
        if (!permission.tryAcquire()) {
            LOG.info("The node stops once the heap that is opening is open");
            awaitPermission();
        }
        shutDown.run();
    }

    private void awaitPermission() {
        while (!Uninterruptibles.tryAcquireUninterruptibly(permission, patience)) {
            if (!isForbidden) {
                LOG.error(
                        "A heap has not opened in {} seconds, and is neither shut down nor saved. Start the node and"
                                + " drain it before a reboot.",
                        patience.toSeconds());
                return;
            }
        }
    }
}
