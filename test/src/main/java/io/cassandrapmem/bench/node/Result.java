package io.cassandrapmem.bench.node;

import org.jspecify.annotations.Nullable;

/**
 * The measurement of one contender under one workload. Each figure is the median of several spells. The light client
 * checks every answer; cassandra-stress checks none.
 *
 * @param clients the requests in flight, or 0 for a measurement at a fixed rate
 * @param serverCpuMicros the CPU time of all nodes for each operation, including the flushes and compactions that
 *     follow the spell
 * @param allocatedBytes what all nodes allocate on their Java heaps for each operation
 * @param shortPathShare the share of the clients' requests that took the short path, or null for stock
 */
record Result(
        String caseName,
        String contender,
        String workload,
        String client,
        int clients,
        double perSecond,
        double lowestPerSecond,
        double highestPerSecond,
        double p50Millis,
        double p99Millis,
        double p999Millis,
        double serverCpuMicros,
        double allocatedBytes,
        @Nullable Double shortPathShare) {
    static final String LIGHT = "light";
    static final String STRESS = "cassandra-stress";
}
