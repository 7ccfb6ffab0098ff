package io.cassandrapmem.art.heap;

/**
 * A reader's view for one short read. No block that the reader can reach is reused until the pin is closed.
 *
 * <p>Not thread-safe: one thread at a time uses a pin. Closing a pin again has no effect.
 */
public final class Pin extends View implements AutoCloseable {
    /** The index of this reader's counter in the shard's {@link Epochs}. */
    private final int counter;

    private boolean closed;

    Pin(Shard shard) {
        super(shard);
        counter = shard.epochs.enter();
    }

    /**
     * Returns a revocable lease that protects the same blocks as this open pin, and that may outlive the pin. The
     * caller must still close the pin.
     */
    public Lease lease() {
        assert !closed : "a closed pin protects nothing";
        shard.epochs.join(counter);
        return new Lease(shard, counter, true);
    }

    /**
     * As {@link #lease}, but the lease is never revoked for being unused: it lasts until the lease or the heap is
     * closed. Until then the shard reuses no block that is freed in the meantime.
     */
    public Lease irrevocableLease() {
        assert !closed : "a closed pin protects nothing";
        shard.epochs.join(counter);
        return new Lease(shard, counter, false);
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            shard.epochs.leave(counter);
        }
    }
}
