package io.cassandrapmem.node.table;

import java.util.concurrent.atomic.LongAdder;

/** How many prepared statements on a table have taken the short path since the node started, and how many have not. */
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
