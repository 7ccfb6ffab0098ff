package io.cassandrapmem.system;

/** The memtable configurations that the tests compare. */
public final class Memtable {
    public static final String PMEM = "pmem";
    public static final String STOCK = "skiplist";

    private Memtable() {}
}
