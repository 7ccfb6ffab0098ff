package io.cassandrapmem.bench.node;

import java.time.Duration;

/**
 * How long and how large a run is.
 *
 * @param warmUp for each new JVM, on a mix of all that it will be asked; half of it for the short path, or for updates alone
 * @param probe at each number of clients, in the search for the best
 * @param spell for each measurement
 */
record Pace(boolean isQuick, int partitions, int stressPartitions, Duration warmUp, Duration probe, Duration spell) {
    static final Pace FULL =
            new Pace(false, 300_000, 100_000, Duration.ofMinutes(2), Duration.ofMillis(700), Duration.ofSeconds(10));
    static final Pace QUICK =
            new Pace(true, 100_000, 10_000, Duration.ofSeconds(30), Duration.ofMillis(400), Duration.ofSeconds(4));
}
