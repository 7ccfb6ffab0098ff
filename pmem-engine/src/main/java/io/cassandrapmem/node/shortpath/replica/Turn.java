package io.cassandrapmem.node.shortpath.replica;

import io.netty.channel.EventLoop;
import io.netty.util.concurrent.AbstractEventExecutor;
import io.netty.util.concurrent.FastThreadLocal;
import java.util.IdentityHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The short path's work in one turn of an event loop, which is one pass over the loop's ready connections.
 *
 * <p>A turn postpones waking the threads that it has given work to. Waking a thread costs more than a request, and a
 * thread that is woken for the first of many messages sends that message in a frame and a system call of its own. A
 * {@link ScanTally} postpones its updates of histograms in the same way.
 *
 * <p>Each loop has its own instance, which only that loop's thread uses.
 */
public final class Turn {
    /**
     * Gossip shares the messaging loops, so their turns must stay short. Other nodes' requests above this limit go to
     * Cassandra's stages, where other cores can serve them. A request takes from 5 to about 100 microseconds.
     */
    static final int MAX_REQUESTS = 1024;
    /** A long turn also wakes the other threads after this many requests, so that they can work in parallel. */
    static final int REQUESTS_PER_WAKE_UP = 64;

    private static final Logger LOG = LoggerFactory.getLogger(Turn.class);
    private static final FastThreadLocal<Turn> OF_THREAD = new FastThreadLocal<>();

    private final Executor loop;
    /** The postponed wake-ups, by what they wake. */
    private final IdentityHashMap<Object, Runnable> wakeUps = new IdentityHashMap<>(8);
    /** The requests of the current turn. The task that ends the turn is queued exactly if this is positive. */
    private int requests;

    /** @param loop runs its tasks at the end of each turn */
    Turn(Executor loop) {
        this.loop = loop;
    }

    /** Counts a request or a response in the calling loop's current turn, and returns that turn. */
    public static Turn join(EventLoop loop) {
        assert loop.inEventLoop();
        Turn turn = OF_THREAD.getIfExists();
        if (turn == null) {
            turn = new Turn(loop);
            OF_THREAD.set(turn);
        }
        turn.count();
        return turn;
    }

    /** Runs work on a thread that is no event loop, and postpones the work's wake-ups until the work has ended. */
    public static void runInOwnTurn(Runnable work) {
        Turn turn = new Turn(end -> {});
        OF_THREAD.set(turn);
        turn.count();
        try {
            work.run();
        } finally {
            OF_THREAD.remove();
            turn.end();
        }
    }

    /**
     * Runs a wake-up at once, or postpones it if the calling thread is in a turn. Of the postponed wake-ups of one
     * target, only one runs.
     */
    public static void wakeSoon(Object target, Runnable wakeUp) {
        Turn turn = OF_THREAD.getIfExists();
        if (turn == null) {
            wakeUp.run();
        } else {
            turn.wake(target, wakeUp);
        }
    }

    /** Gives a task to an event loop, and {@linkplain #wakeSoon wakes the loop soon}. */
    public static void post(EventLoop target, Runnable task) {
        ((AbstractEventExecutor) target).lazyExecute(task);
        wakeSoon(target, () -> target.execute(() -> {}));
    }

    boolean isWithinLimit() {
        return requests <= MAX_REQUESTS;
    }

    void count() {
        if (requests == 0) {
            loop.execute(this::end);
        }
        if (++requests % REQUESTS_PER_WAKE_UP == 0) {
            wakeAll();
        }
    }

    void wake(Object target, Runnable wakeUp) {
        if (requests == 0) {
            wakeUp.run();
        } else {
            wakeUps.put(target, wakeUp);
        }
    }

    private void end() {
        requests = 0;
        wakeAll();
    }

    private void wakeAll() {
        for (Runnable wakeUp : wakeUps.values()) {
            try {
                wakeUp.run();
            } catch (RejectedExecutionException e) {
                LOG.debug("An event loop was shut down before it could be woken", e);
            }
        }
        wakeUps.clear();
    }
}
