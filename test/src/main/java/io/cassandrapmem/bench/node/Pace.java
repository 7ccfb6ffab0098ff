package io.cassandrapmem.bench.node;

import java.time.Duration;

/**
 * The data sizes and durations of a benchmark run.
 *
 * @param warmUp how long each new JVM is warmed up, on a mix of the requests that will be measured; half of this time
 *     is used for the short path, or when only updates are measured
 * @param probe how long each number of clients is tried, in the search for the highest throughput
 * @param spell how long each measurement lasts
 */
record Pace(boolean isQuick, int partitions, int stressPartitions, Duration warmUp, Duration probe, Duration spell) {
    static final Pace FULL =
            new Pace(false, 300_000, 100_000, Duration.ofMinutes(2), Duration.ofMillis(700), Duration.ofSeconds(10));
    static final Pace QUICK =
            new Pace(true, 100_000, 10_000, Duration.ofSeconds(30), Duration.ofMillis(400), Duration.ofSeconds(4));
}
