package io.cassandrapmem.art.heap;

import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Tells a shard's writer when no reader can still reach the blocks that the writer has unlinked. A reader increments a
 * counter of the current epoch when it enters, and decrements that counter when it leaves. The epoch advances only when
 * the previous epoch has no readers left. So once the epoch is {@code e + 2}, no reader can reach a block that was
 * unlinked in epoch {@code e} or earlier.
 *
 * <p>Readers on any thread enter and leave without a lock. Only the holder of the shard's lock advances the epoch. The
 * epoch never decreases, and no counter is ever negative.
 */
final class Epochs {
    private static final int STRIPES = 8;
    /** The distance between stripes, in longs: two cache lines, because the CPU fetches lines in pairs. */
    private static final int STRIDE = 16;

    /** Each stripe has a count for even epochs and one for odd. */
    private final AtomicLongArray readers = new AtomicLongArray(STRIPES * STRIDE);

    private volatile long epoch;

    /** Registers a reader. Returns the index of its counter, which any thread may later pass to {@link #leave}. */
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

    /** Registers another reader in the same epoch as an existing reader, which must not have left yet. */
    void join(int counter) {
        readers.incrementAndGet(counter);
    }

    void leave(int counter) {
        long remaining = readers.decrementAndGet(counter);
        assert remaining >= 0 : "a reader has left twice";
    }

    long current() {
        return epoch;
    }

    /**
     * Advances the epoch if readers allow, and returns whether every reader that entered in epoch {@code past} or
     * earlier has left. The caller must hold the shard's lock.
     */
    boolean hasPassed(long past) {
        assert past <= epoch;
        // The stores that unlinked the blocks have only release semantics. The fence makes them visible before the
        // counters are read. Otherwise a reader that this check misses could still find an unlinked block.
        VarHandle.fullFence();
        for (long now = epoch; now < past + 2 && hasNoReaders(now - 1); now++) {
            epoch = now + 1;
        }
        return epoch >= past + 2;
    }

    private boolean hasNoReaders(long ofEpoch) {
        for (int stripe = 0; stripe < STRIPES; stripe++) {
            if (readers.get(stripe * STRIDE + (int) (ofEpoch & 1)) != 0) {
                return false;
            }
        }
        return true;
    }
}
