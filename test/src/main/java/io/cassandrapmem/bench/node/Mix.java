package io.cassandrapmem.bench.node;

/** The workloads on an insanity table, for either client. */
enum Mix {
    READ("read", 0, "simple1=1"),
    MIXED("80/20", 20, "simple1=4,update=1"),
    UPDATE("update", 100, "update=1");

    final String label;
    final int updatePercent;
    /** The operations of the cassandra-stress profile, with their weights. */
    final String stressOperations;

    Mix(String label, int updatePercent, String stressOperations) {
        this.label = label;
        this.updatePercent = updatePercent;
        this.stressOperations = stressOperations;
    }
}
