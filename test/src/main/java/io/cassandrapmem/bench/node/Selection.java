package io.cassandrapmem.bench.node;

/** The measurements of each case that the user has asked for. An empty name selects everything. */
record Selection(String workload, String contender) {
    boolean hasWorkload(String name) {
        return workload.isEmpty() || workload.equals(name);
    }

    boolean hasContender(String name) {
        return contender.isEmpty() || contender.equals(name);
    }
}
