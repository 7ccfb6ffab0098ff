package io.cassandrapmem.maintenance;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Keeps a thread to a share of one core, in spells too short to show in a client's latency. The share grows while the
 * work is not catching up, and has no limit while the heap is short of space.
 */
final class Throttle {
    private static final long SPELL_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
    private static final long BEHIND_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final int SPELLS_OF_REST = 4;

    private final BooleanSupplier urgent;
    private long caughtUpNanos = System.nanoTime();
    private long restedNanos = caughtUpNanos;

    Throttle(BooleanSupplier urgent) {
        this.urgent = urgent;
    }

    void restIfDue() {
        long now = System.nanoTime();
        if (now - restedNanos >= SPELL_NANOS && !urgent.getAsBoolean()) {
            LockSupport.parkNanos(SPELL_NANOS * (now - caughtUpNanos < BEHIND_NANOS ? SPELLS_OF_REST : 1));
            restedNanos = System.nanoTime();
        }
    }

    void caughtUp() {
        caughtUpNanos = System.nanoTime();
        restedNanos = caughtUpNanos;
    }
}
