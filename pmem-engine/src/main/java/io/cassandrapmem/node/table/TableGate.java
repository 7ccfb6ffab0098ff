package io.cassandrapmem.node.table;

import io.cassandrapmem.overlay.Pause;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps a table's background work, which moves and removes rows, from overlapping with operations that must not miss a
 * row or bring a deleted row back. Background work runs in short <b>turns</b>, one at a time. Any number of operations
 * can <b>pause</b> the turns at once.
 *
 * <p>Thread-safe. A turn holds {@link #turn} while it runs. A pause holds no lock: it raises {@link #pauses}, and then
 * takes the lock briefly to wait for the current turn. So no turn runs from the return of {@link #pause} until that
 * pause is closed.
 */
public final class TableGate {
    private final ReentrantLock turn = new ReentrantLock(true);
    private final AtomicInteger pauses = new AtomicInteger();

    /**
     * Blocks new turns and waits for the current turn to end. Any thread may close the returned pause, and closing it
     * again has no effect.
     */
    public Pause pause() {
        pauses.incrementAndGet();
        AtomicBoolean closed = new AtomicBoolean();
        turn.lock();
        try {
            return () -> {
                if (!closed.getAndSet(true)) {
                    int remaining = pauses.decrementAndGet();
                    assert remaining >= 0 : remaining;
                }
            };
        } finally {
            turn.unlock();
        }
    }

    /**
     * Whether a pause is open or has been requested. A running turn that sees true should end soon, because an
     * operation is waiting for it.
     */
    public boolean isPaused() {
        return pauses.get() > 0;
    }

    /**
     * Runs the work as one turn, after any turn that is under way. Returns false, without running the work, if the gate
     * is paused.
     */
    public boolean tryTurn(Runnable work) {
        turn.lock();
        try {
            if (isPaused()) {
                return false;
            }
            work.run();
            return true;
        } finally {
            turn.unlock();
        }
    }
}
