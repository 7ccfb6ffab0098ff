package io.cassandrapmem.storage.store;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Counts the holds that keep a generation's rows readable, and runs an action when the last hold is released. The count
 * starts at 1, for the hold of the memtable that owns the generation.
 *
 * <p>Invariant: once the count is 0 it stays 0, so the action runs at most once. Thread-safe without a lock. The action
 * runs on the thread that releases the last hold.
 */
final class HoldCount {
    private final AtomicInteger count = new AtomicInteger(1);
    private final AtomicBoolean ownerReleased = new AtomicBoolean();
    private final Runnable onLastRelease;

    HoldCount(Runnable onLastRelease) {
        this.onLastRelease = onLastRelease;
    }

    /** Takes a hold. Returns false, and takes none, if the last hold has already been released. */
    boolean tryAcquire() {
        return count.getAndUpdate(holds -> holds == 0 ? 0 : holds + 1) > 0;
    }

    /** Releases a hold that {@link #tryAcquire} took. */
    void release() {
        int remaining = count.decrementAndGet();
        assert remaining >= 0 : "More holds were released than taken";
        if (remaining == 0) {
            onLastRelease.run();
        }
    }

    /** Releases the owner's hold. Later calls do nothing. */
    void releaseOwner() {
        if (!ownerReleased.getAndSet(true)) {
            release();
        }
    }
}
