package io.cassandrapmem.bench.node;

import java.time.Duration;

/**
 * The data sizes and durations of a benchmark run.
 *
 * @param partitions the size of the table on a single node
 * @param smallPartitions the size of a table that is replicated, or that cassandra-stress fills
 * @param longestWarmUp the time that the warm-ups of one case may take together. Once it is spent, each further
 *     warm-up is a single spell.
 * @param spells how often each contender is measured; odd, so that the median is a measured value
 * @param spell how long each measurement lasts
 */
record Pace(boolean isQuick, int partitions, int smallPartitions, Duration longestWarmUp, int spells, Duration spell) {
    static final Pace FULL = new Pace(false, 300_000, 50_000, Duration.ofMinutes(12), 5, Duration.ofSeconds(5));
    static final Pace QUICK = new Pace(true, 100_000, 20_000, Duration.ofSeconds(120), 3, Duration.ofSeconds(2));
}
