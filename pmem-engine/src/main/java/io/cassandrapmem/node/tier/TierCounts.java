package io.cassandrapmem.node.tier;

import java.util.concurrent.atomic.LongAdder;

/** What has happened to one table's hot copies since the node started. Thread-safe. */
public final class TierCounts {
    /** The reads of one partition that a hot copy has answered. */
    public final LongAdder hits = new LongAdder();

    /** The reads of one partition that went to the memtables and SSTables. */
    public final LongAdder misses = new LongAdder();

    public final LongAdder fills = new LongAdder();
    public final LongAdder evictions = new LongAdder();
    public final LongAdder abandons = new LongAdder();
}
