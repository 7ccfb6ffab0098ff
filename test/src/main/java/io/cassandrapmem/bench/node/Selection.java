package io.cassandrapmem.bench.node;

/** The part of the benchmark that the user has asked for. An empty name selects everything. */
record Selection(String caseName, String workload, String contender) {
    boolean hasWorkload(String name) {
        return workload.isEmpty() || workload.equals(name);
    }

    boolean hasContender(String name) {
        return contender.isEmpty() || contender.equals(name);
    }
}
