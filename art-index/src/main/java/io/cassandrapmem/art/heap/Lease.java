package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A reader's view that lasts between calls. A holder that forgot to close it would keep the shard from ever reusing a
 * block, so one that lies unused is revoked, and its next use fails. A holder that is sure to close it can take an
 * {@linkplain Pin#irrevocableLease irrevocable} one.
 *
 * <p>Any thread may use, revoke or close it. Its monitor keeps it from ending during a use.
 */
public final class Lease extends View implements AutoCloseable {
    private final int counter;
    private final boolean revocable;
    private boolean ended;
    private int idleRounds;

    Lease(Shard shard, int counter, boolean revocable) {
        super(shard);
        this.counter = counter;
        this.revocable = revocable;
        shard.leases.add(this);
    }

    /** Every read through this view must be made inside this call. */
    public synchronized <T extends @Nullable Object> T use(Supplier<T> read) {
        if (ended) {
            throw new HeapException("A read of the heap in " + medium.location()
                    + " was left unused for too long, and has lost its view. Read again.");
        }
        idleRounds = 0;
        return read.get();
    }

    synchronized void revokeIfIdleFor(int rounds) {
        if (revocable && ++idleRounds > rounds) {
            close();
        }
    }

    @Override
    public synchronized void close() {
        if (!ended) {
            ended = true;
            shard.leases.remove(this);
            shard.epochs.leave(counter);
        }
    }
}
