package io.cassandrapmem.bench.node;

/**
 * The measurement of one contender (a node configuration) under one workload. The light client checks every answer;
 * cassandra-stress checks none.
 *
 * @param clients the most requests in flight that kept p99 latency within its limit, or 0 for a measurement at a fixed
 *     rate
 */
record Result(
        String contender,
        String workload,
        String client,
        int clients,
        double perSecond,
        double p50Millis,
        double p99Millis,
        double p999Millis,
        double serverCpuMicros) {
    static final String LIGHT = "light";
    static final String STRESS = "cassandra-stress";

    Result withClients(int most) {
        return new Result(
                contender, workload, client, most, perSecond, p50Millis, p99Millis, p999Millis, serverCpuMicros);
    }
}
