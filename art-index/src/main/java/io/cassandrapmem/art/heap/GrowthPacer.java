package io.cassandrapmem.art.heap;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Slows writes while a segment is being made, so that the free pages last until the segment is ready. A large segment
 * takes many seconds on a slow medium, and a write that found no page would have to wait for all of that time.
 *
 * <p>The medium reports no progress, so the pacer assumes that the growth has twice as long to go as it has taken so
 * far, and spreads the remaining pages over that time. Each page that is taken moves a due time forward, and a write
 * waits until the due time has passed. Writers at a steady rate do not wait before they have used half of the pages.
 *
 * <p>Thread-safe. The fields are written under this object's monitor, and read without it.
 */
final class GrowthPacer {
    /** The longest wait, which is well below the timeout of any caller. */
    private static final long MAX_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private volatile boolean isGrowing;
    private volatile long beganNanos;
    private volatile long dueNanos;

    synchronized void growthBegan() {
        beganNanos = System.nanoTime();
        dueNanos = beganNanos;
        isGrowing = true;
    }

    synchronized void growthEnded() {
        isGrowing = false;
    }

    /** @param pagesLeft how many pages ordinary writes can still take */
    synchronized void pageTaken(int pagesLeft) {
        if (isGrowing) {
            long now = System.nanoTime();
            long shareNanos = 2 * (now - beganNanos) / Math.max(1, pagesLeft);
            dueNanos = now + Math.min(dueNanos + shareNanos - now, MAX_WAIT_NANOS);
        }
    }

    /** Returns whether a write that began now would wait. */
    boolean delaysWrites() {
        return isGrowing && dueNanos - System.nanoTime() > 0;
    }

    /** Waits until the present due time, or until the growth has ended. The caller holds no shard's lock. */
    void awaitTurn() {
        long turnNanos = dueNanos;
        while (isGrowing && turnNanos - System.nanoTime() > 0) {
            LockSupport.parkNanos(POLL_NANOS);
        }
    }
}
