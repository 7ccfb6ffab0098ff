package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import java.util.function.Supplier;
import javax.annotation.concurrent.GuardedBy;
import org.jspecify.annotations.Nullable;

/**
 * A reader's view that stays valid between calls: no block that the reader can reach is reused until the lease ends. A
 * lease that is never closed would keep the shard from ever reusing a block. So {@link Heap#tidy} revokes a lease that
 * has been unused for too long, and the next {@link #use} throws. A holder that is certain to close its lease can take
 * an {@linkplain Pin#irrevocableLease irrevocable} lease instead.
 *
 * <p>Any thread may use, revoke or close a lease. The lease's monitor guards its state, and keeps the lease from ending
 * during a use. A lease leaves its epoch exactly once, when it ends.
 */
public final class Lease extends View implements AutoCloseable {
    /** The index of this reader's counter in the shard's {@link Epochs}. */
    private final int counter;

    private final boolean revocable;

    @GuardedBy("this")
    private boolean ended;
    /** The number of rounds of {@link Heap#tidy} since the last use. */
    @GuardedBy("this")
    private int idleRounds;

    Lease(Shard shard, int counter, boolean revocable) {
        super(shard);
        this.counter = counter;
        this.revocable = revocable;
        shard.leases.add(this);
    }

    /**
     * Runs a read, during which the lease cannot end. Every read through this view must be made inside this method.
     *
     * @throws HeapException if the lease has been revoked or closed
     */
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
