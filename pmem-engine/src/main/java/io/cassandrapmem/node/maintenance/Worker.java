package io.cassandrapmem.node.maintenance;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.node.job.FailurePolicies;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * A background thread that does rounds of work for as long as more is due, and otherwise idles. It keeps to a share of one
 * core, in spells too short to show in a client's latency. The share grows while the work is not catching up.
 */
public final class Worker {
    private static final long SPELL_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
    private static final long BEHIND_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long LONGEST_REST_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final int REST_PER_WORK = 4;

    private final Thread thread;
    private final BooleanSupplier urgent;
    private long caughtUpNanos;
    private long restedNanos;
    private volatile boolean stopping;

    /**
     * @param urgent lifts the limit
     * @param round returns whether more is due
     */
    public Worker(String name, long idleNanos, BooleanSupplier urgent, BooleanSupplier round) {
        this.urgent = urgent;
        this.thread = new Thread(() -> run(idleNanos, round), name);
        thread.setDaemon(true);
    }

    public void start() {
        thread.start();
    }

    void wake() {
        LockSupport.unpark(thread);
    }

    /** Returns once no commit of its own is under way. */
    public void stop() {
        stopping = true;
        wake();
        Uninterruptibles.joinUninterruptibly(thread);
    }

    boolean isStopping() {
        return stopping;
    }

    /** For the work to call between steps. It may sleep, and returns whether to go on. */
    boolean pace() {
        long now = System.nanoTime();
        long workedNanos = now - restedNanos;
        if (workedNanos >= SPELL_NANOS && !urgent.getAsBoolean()) {
            LockSupport.parkNanos(Math.min(
                    workedNanos * (now - caughtUpNanos < BEHIND_NANOS ? REST_PER_WORK : 1), LONGEST_REST_NANOS));
            restedNanos = System.nanoTime();
        }
        return !stopping;
    }

    /** A round runs its work as jobs, which report their own failures. No other failure may end the thread either. */
    private boolean survive(BooleanSupplier round) {
        try {
            return round.getAsBoolean();
        } catch (RuntimeException | Error e) {
            FailurePolicies.threadFailed(e);
            return false;
        }
    }

    private void run(long idleNanos, BooleanSupplier round) {
        while (!stopping) {
            caughtUpNanos = System.nanoTime();
            restedNanos = caughtUpNanos;
            boolean more = true;
            while (more && !stopping) {
                more = survive(round);
            }
            LockSupport.parkNanos(idleNanos);
        }
    }
}
