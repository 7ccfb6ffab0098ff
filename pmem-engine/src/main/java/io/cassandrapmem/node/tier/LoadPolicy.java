package io.cassandrapmem.node.tier;

import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * Decides when a partial copy tries to load its whole table. A "fraction" is the table's estimated size as a part of
 * the room for it. The estimate can be too low, and other tables change the room, so a table that did not fit needs
 * both a smaller fraction and a pause before it is loaded again. Only the {@link Keeper}'s thread uses this class.
 */
final class LoadPolicy {
    private static final double MARGIN = 0.8;
    private static final long FIRST_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long LONGEST_PAUSE_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final LongSupplier nanoClock;
    private double loadBelowFraction = MARGIN;
    private long nextPauseNanos = FIRST_PAUSE_NANOS;
    private long notBeforeNanos;

    LoadPolicy(LongSupplier nanoClock) {
        this.nanoClock = nanoClock;
        this.notBeforeNanos = nanoClock.getAsLong();
    }

    boolean allowsLoad(double fraction) {
        return fraction < loadBelowFraction && nanoClock.getAsLong() - notBeforeNanos >= 0;
    }

    void didNotFit(double fraction) {
        loadBelowFraction = MARGIN * Math.min(1, fraction);
        notBeforeNanos = nanoClock.getAsLong() + nextPauseNanos;
        nextPauseNanos = Math.min(2 * nextPauseNanos, LONGEST_PAUSE_NANOS);
    }
}
