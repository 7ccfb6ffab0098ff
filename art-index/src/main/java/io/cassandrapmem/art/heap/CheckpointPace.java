package io.cassandrapmem.art.heap;

import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import javax.annotation.concurrent.GuardedBy;

/**
 * Hands out the free part of a {@link LogJournal}'s log in step with the progress of a checkpoint. A checkpoint writes
 * whole pages, however small the log records that it frees. So on a slow disk, unpaced commits would fill the log
 * early in the checkpoint, and then all wait for its end. With the pace, each group of commits waits a little.
 *
 * <p>Thread-safe. One thread at a time checkpoints, and waits for no commit meanwhile. No other lock is taken under
 * {@code lock}.
 */
final class CheckpointPace {
    /** The share of the free part that commits get at once. A fast disk ends the checkpoint before that is used. */
    private static final double HEAD_START = 0.125;
    /** The share that follows the progress. The rest is for the group that oversteps the limit, and for the queue. */
    private static final double PACED = 0.75;

    private final ReentrantLock lock = new ReentrantLock();
    private final Condition raised = lock.newCondition();

    /** The last position in the log at which a group may begin. */
    @GuardedBy("lock")
    private long limit = Long.MAX_VALUE;

    /**
     * Sets the limit for a checkpoint that is under way.
     *
     * @param from the position that the checkpoint makes the new floor
     * @param to the position at which the log is full until the checkpoint ends
     * @param done the share of the checkpoint that is done, from 0 to 1
     */
    void follow(long from, long to, double done) {
        setLimit(from + (long) ((to - from) * (HEAD_START + PACED * done)));
    }

    /** Must follow every checkpoint, even one that has failed. */
    void end() {
        setLimit(Long.MAX_VALUE);
    }

    /** Waits until a group may begin at this position of the log. */
    void awaitTurn(long position) {
        lock.lock();
        try {
            while (position > limit) {
                raised.awaitUninterruptibly();
            }
        } finally {
            lock.unlock();
        }
    }

    private void setLimit(long position) {
        lock.lock();
        try {
            limit = position;
            raised.signalAll();
        } finally {
            lock.unlock();
        }
    }
}
