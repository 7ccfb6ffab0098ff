package io.cassandrapmem.art.heap;

import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Tells a shard's writer when no reader can still be looking at what it unlinked. Readers count themselves in under the
 * current epoch, which advances only when the one before it has no readers left. So a block that was unlinked by epoch
 * {@code e} is out of every reader's reach in epoch {@code e + 2}.
 */
final class Epochs {
    private static final int STRIPES = 8;
    /** Two cache lines, because they are fetched in pairs. */
    private static final int STRIDE = 16;

    /** Each stripe has a count for even epochs and one for odd. */
    private final AtomicLongArray readers = new AtomicLongArray(STRIPES * STRIDE);

    private volatile long epoch;

    /** Returns the counter to {@link #leave} by, from any thread. */
    int enter() {
        int stripe = (int) (Thread.currentThread().getId() % STRIPES) * STRIDE;
        while (true) {
            long seen = epoch;
            int counter = stripe + (int) (seen & 1);
            readers.incrementAndGet(counter);
            if (epoch == seen) {
                return counter;
            }
            leave(counter);
        }
    }

    /** Adds a reader beside one that has not left yet. */
    void join(int counter) {
        readers.incrementAndGet(counter);
    }

    void leave(int counter) {
        readers.decrementAndGet(counter);
    }

    long current() {
        return epoch;
    }

    /** Whether every reader that had entered by an epoch has left. Only the shard's lock holder may ask. */
    boolean hasPassed(long past) {
        // The stores that unlinked blocks are only releases, and must be visible before the counts are read.
        VarHandle.fullFence();
        for (long now = epoch; now < past + 2 && isVacant(now - 1); now++) {
            epoch = now + 1;
        }
        return epoch >= past + 2;
    }

    private boolean isVacant(long ofEpoch) {
        for (int stripe = 0; stripe < STRIPES; stripe++) {
            if (readers.get(stripe * STRIDE + (int) (ofEpoch & 1)) != 0) {
                return false;
            }
        }
        return true;
    }
}
