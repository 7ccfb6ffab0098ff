package io.cassandrapmem.art.heap;

/** A reader's view, for one short read: no block that it can reach is reused until it is closed. */
public final class Pin extends View implements AutoCloseable {
    private final int counter;
    private boolean closed;

    Pin(Shard shard) {
        super(shard);
        counter = shard.epochs.enter();
    }

    /** Protects all that this pin does, for longer. The pin must still be closed. */
    public Lease lease() {
        shard.epochs.join(counter);
        return new Lease(shard, counter, true);
    }

    /** A lease that lasts until it or the heap is closed, however long it lies unused. Until then the shard reuses no block. */
    public Lease irrevocableLease() {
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
