package io.cassandrapmem.node.table;

import io.cassandrapmem.overlay.Pause;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps a table's background work, which moves and removes rows, apart from the operations that must not miss or revive one.
 * Work goes in short <b>turns</b>, one at a time. Any number of operations can <b>pause</b> it.
 */
public final class TableGate {
    private final ReentrantLock turn = new ReentrantLock(true);
    private final AtomicInteger pauses = new AtomicInteger();

    /** Waits for the turn under way. Any thread may close the pause. */
    public Pause pause() {
        pauses.incrementAndGet();
        AtomicBoolean closed = new AtomicBoolean();
        turn.lock();
        try {
            return () -> {
                if (!closed.getAndSet(true)) {
                    pauses.decrementAndGet();
                }
            };
        } finally {
            turn.unlock();
        }
    }

    /** A turn that sees this should end, since someone is waiting. */
    public boolean isPaused() {
        return pauses.get() > 0;
    }

    /** Returns false, having done nothing, during a pause. */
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
