package io.cassandrapmem.system;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

/** The memtable configurations that the tests compare. */
public final class Memtable {
    public static final String UNDER_TEST = System.getProperty("memtable", "pmem");
    public static final String STOCK = "skiplist";

    private Memtable() {}

    public static boolean isEngineUnderTest() {
        return UNDER_TEST.equals("pmem");
    }

    /** Skips the rest of a test that no stock memtable could pass. */
    public static void assumeEngine() {
        assumeTrue(isEngineUnderTest(), "holds only for the engine");
    }
}
