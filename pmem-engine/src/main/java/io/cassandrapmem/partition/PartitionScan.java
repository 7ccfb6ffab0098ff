package io.cassandrapmem.partition;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * One shard's partitions in a range. It copies a few out at a time and seeks again for the next few, so it holds nothing
 * between calls and need not be closed. Batches start small, for the sake of queries with a limit.
 */
final class PartitionScan extends AbstractIterator<StoredPartition> {
    private static final int MAX_BATCH_PARTITIONS = 64;
    private static final int MAX_BATCH_BYTES = 64 << 10;

    private final PartitionTree tree;
    private final KeyRange range;
    private final ArrayDeque<Entry> batch = new ArrayDeque<>();
    private int batchPartitions = 1;
    private @Nullable Scan rest;

    PartitionScan(PartitionTree tree, KeyRange range) {
        this.tree = tree;
        this.range = range;
        this.rest = Scan.from(range.from, range.fromInclusive, true);
    }

    @Override
    protected @Nullable StoredPartition computeNext() {
        if (batch.isEmpty() && rest != null) {
            rest = fill(rest);
            batchPartitions = Math.min(4 * batchPartitions, MAX_BATCH_PARTITIONS);
        }
        return batch.isEmpty() ? endOfData() : new StoredPartition(tree, batch.removeFirst());
    }

    /** Returns where to go on, or null at the end. */
    private @Nullable Scan fill(Scan scan) {
        try (Pin pin = tree.partitions.shard().pin()) {
            Cursor cursor = tree.partitions.cursor(pin, scan);
            tree.requireLive();
            int bytes = 0;
            while (batch.size() < batchPartitions && bytes < MAX_BATCH_BYTES) {
                Entry entry = cursor.next();
                if (entry == null || range.endsBefore(entry)) {
                    return null;
                }
                batch.add(entry);
                bytes += entry.valueLength();
            }
            return Scan.after(batch.getLast().key());
        }
    }
}
