package io.cassandrapmem.storage.partition;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Tree;
import java.util.ArrayDeque;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Iterates over one tree's entries, from a start key up to a bound. It copies a batch of entries under a pin and seeks
 * again for the next batch, so it holds no pin between calls and need not be closed. The first batches are small, so
 * that a query with a limit reads little more than it needs.
 *
 * <p>The scan is not a snapshot: each batch sees the commits made since the previous batch. Not thread-safe.
 */
public final class EntryScan extends AbstractIterator<Entry> {
    private static final int MAX_BATCH_ENTRIES = 64;
    private static final int MAX_BATCH_BYTES = 64 << 10;

    private final Tree tree;
    private final boolean forward;
    private final Predicate<Entry> isBeyond;
    private final int maxValueBytes;
    private final ArrayDeque<Entry> batch = new ArrayDeque<>();
    private int batchEntries = 1;
    /** Where the next batch starts, or null once the last batch has been read. */
    private @Nullable Scan nextBatchStart;

    /**
     * Creates a scan, which reads nothing until the first entry is requested.
     *
     * @param start the key to start at, or null for the first key in the direction of the scan
     * @param isBeyond returns true for an entry that is past the bound, which ends the scan
     * @param maxValueBytes an entry with a larger value may be returned {@linkplain Entry#isWhole without the value}.
     *     The value cannot be loaded later, because the pin has been closed.
     */
    public EntryScan(
            Tree tree,
            byte @Nullable [] start,
            boolean inclusive,
            boolean forward,
            Predicate<Entry> isBeyond,
            int maxValueBytes) {
        this.tree = tree;
        this.forward = forward;
        this.isBeyond = isBeyond;
        this.maxValueBytes = maxValueBytes;
        this.nextBatchStart = Scan.from(start, inclusive, forward);
    }

    /** Throws if the tree has been dropped. A dropped tree reads as empty, which must not be mistaken for "no data". */
    static void requireLive(Tree tree) {
        if (tree.isDropped()) {
            throw new HeapException("What this read was reading has left the heap. Read again.");
        }
    }

    @Override
    protected @Nullable Entry computeNext() {
        if (batch.isEmpty() && nextBatchStart != null) {
            nextBatchStart = fill(nextBatchStart);
            batchEntries = Math.min(4 * batchEntries, MAX_BATCH_ENTRIES);
        }
        return batch.isEmpty() ? endOfData() : batch.removeFirst();
    }

    /** Reads the next batch. Returns where the following batch starts, or null if the scan has ended. */
    private @Nullable Scan fill(Scan scan) {
        assert batch.isEmpty();
        try (Pin pin = tree.shard().pin()) {
            Cursor cursor = tree.cursor(pin, scan);
            requireLive(tree);
            int bytes = 0;
            while (batch.size() < batchEntries && bytes < MAX_BATCH_BYTES) {
                Entry entry = cursor.next(maxValueBytes);
                if (entry == null || isBeyond.test(entry)) {
                    return null;
                }
                batch.add(entry);
                bytes += entry.array().length;
            }
            return Scan.from(batch.getLast().key(), false, forward);
        }
    }
}
