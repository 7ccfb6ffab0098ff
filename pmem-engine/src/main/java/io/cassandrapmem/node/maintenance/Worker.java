package io.cassandrapmem.node.maintenance;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.node.job.FailurePolicies;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;

/**
 * A background thread that runs rounds of work while more work is due, and otherwise sleeps. The work calls
 * {@link #pace}, which limits the thread to a share of one core, in bursts too short to affect a client's latency.
 *
 * <p>Only the worker's own thread uses {@link #burstStartNanos}. Other threads start, wake and stop the worker, and
 * share only the volatile {@link #stopping} flag with it.
 */
public final class Worker {
    private static final long BURST_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
    private static final long LONGEST_REST_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final Thread thread;
    private final DoubleSupplier coreShare;

    private long burstStartNanos;
    private volatile boolean stopping;

    /**
     * @param idleNanos how long to sleep when no work is due
     * @param coreShare returns the share of a core that the work may use now: above 0, and 1 or more for no rests.
     *     Called on the worker's thread, after each burst.
     * @param round runs one round, and returns whether more work is due
     */
    public Worker(String name, long idleNanos, DoubleSupplier coreShare, BooleanSupplier round) {
        this.coreShare = coreShare;
        this.thread = new Thread(() -> run(idleNanos, round), name);
        thread.setDaemon(true);
    }

    public void start() {
        thread.start();
    }

    void wake() {
        LockSupport.unpark(thread);
    }

    /** Makes the thread end soon, and does not wait for that. */
    public void requestStop() {
        stopping = true;
        wake();
    }

    /** Stops the thread and waits for it to end, so that none of its commits is in progress on return. */
    public void stop() {
        requestStop();
        Uninterruptibles.joinUninterruptibly(thread);
    }

    boolean isCurrentThread() {
        return thread.equals(Thread.currentThread());
    }

    boolean isStopping() {
        return stopping;
    }

    /**
     * Called by the work between its steps, on the worker's thread. Sleeps if the current burst is used up.
     *
     * @return false if the worker is stopping, and the work should end
     */
    public boolean pace() {
        assert isCurrentThread();
        long workedNanos = System.nanoTime() - burstStartNanos;
        if (workedNanos >= BURST_NANOS) {
            long restNanos = (long) ((double) workedNanos * (1 / coreShare.getAsDouble() - 1));
            LockSupport.parkNanos(Math.min(restNanos, LONGEST_REST_NANOS));
            burstStartNanos = System.nanoTime();
        }
        return !stopping;
    }

    /**
     * Runs a round, and returns whether more work is due. The jobs in a round report their own failures. Any other
     * failure is reported here, and must not end the thread.
     */
    private boolean runRound(BooleanSupplier round) {
        try {
            return round.getAsBoolean();
        } catch (RuntimeException | Error e) {
            FailurePolicies.threadFailed(e);
            return false;
        }
    }

    private void run(long idleNanos, BooleanSupplier round) {
        while (!stopping) {
            burstStartNanos = System.nanoTime();
            boolean more = true;
            while (more && !stopping) {
                more = runRound(round);
            }
            LockSupport.parkNanos(idleNanos);
        }
    }
}
