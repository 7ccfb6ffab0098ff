package io.cassandrapmem.node.table;

import java.util.concurrent.atomic.LongAdder;

/**
 * Counts the requests of one kind on a table that took the short path (hits) and that did not (misses), since the node
 * started. Thread-safe.
 */
public final class RequestCounts {
    private final LongAdder hits = new LongAdder();
    private final LongAdder misses = new LongAdder();

    public void count(boolean tookShortPath) {
        (tookShortPath ? hits : misses).increment();
    }

    public long hits() {
        return hits.sum();
    }

    public long misses() {
        return misses.sum();
    }
}
