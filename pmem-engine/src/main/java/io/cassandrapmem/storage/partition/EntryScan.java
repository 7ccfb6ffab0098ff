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
 * One tree's entries up to a bound. It copies a few out at a time and seeks again for the next few, so it holds nothing
 * between calls and need not be closed. Batches start small, for the sake of queries with a limit.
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
    private @Nullable Scan rest;

    /** @param maxValueBytes an entry with a larger value may come {@linkplain Entry#isWhole without it}, and cannot fetch it later */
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
        this.rest = Scan.from(start, inclusive, forward);
    }

    /** A dropped tree reads as empty, which a reader that expects entries must not take for an answer. */
    static void requireLive(Tree tree) {
        if (tree.isDropped()) {
            throw new HeapException("What this read was reading has left the heap. Read again.");
        }
    }

    @Override
    protected @Nullable Entry computeNext() {
        if (batch.isEmpty() && rest != null) {
            rest = fill(rest);
            batchEntries = Math.min(4 * batchEntries, MAX_BATCH_ENTRIES);
        }
        return batch.isEmpty() ? endOfData() : batch.removeFirst();
    }

    /** Returns where to go on, or null at the end. */
    private @Nullable Scan fill(Scan scan) {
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
