package io.cassandrapmem.storage.partition;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * A large partition: a subtree of rows by clustering, and one of range tombstones by their end. Being disjoint, those are
 * in the order of their starts too. The static row has the empty key.
 */
final class WideContent implements PartitionContent {
    private static final byte[] STATIC_KEY = {};

    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final View view;
    private Subtree rows;
    private Subtree ranges;

    /** It can be changed only if the view is a commit. */
    WideContent(RowFormat format, View view, Subtree rows, Subtree ranges) {
        this.format = format;
        this.comparator = format.metadata().comparator;
        this.view = view;
        this.rows = rows;
        this.ranges = ranges;
    }

    Subtree[] subtrees() {
        return new Subtree[] {rows, ranges};
    }

    long sizeBytes() {
        return rows.sizeBytes() + ranges.sizeBytes();
    }

    void clear() {
        rows = rows.clear(commit());
        ranges = ranges.clear(commit());
    }

    @Override
    public @Nullable Row row(Clustering<?> clustering, @Nullable ColumnFilter filter) {
        Entry entry = rows.get(view, key(clustering));
        return entry == null ? null : decodeRow(entry, filter);
    }

    @Override
    public Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter) {
        // Even the bottom bound has a key, above the static row's.
        Cursor cursor = rows.cursor(view, Scan.from(key(slice.open(reversed)), false, !reversed));
        byte[] stop = key(slice.close(reversed));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable Row computeNext() {
                // The entry may lie beyond the slice, so a large value waits until the key has been compared.
                Entry entry = cursor.next(SmallPartition.MAX_BYTES);
                return entry == null || (entry.compareKeyTo(stop) < 0) == reversed
                        ? endOfData()
                        : decodeRow(entry.whole(view), filter);
            }
        };
    }

    @Override
    public BoundedSlice<Row> firstRows(Slice slice, BoundedSlice.Taker taker) {
        Cursor cursor = rows.cursor(view, Scan.after(key(slice.start())));
        byte[] stop = key(slice.end());
        List<Row> first = new ArrayList<>();
        long bytes = 0;
        while (true) {
            Entry entry = cursor.next(SmallPartition.MAX_BYTES);
            if (entry == null || entry.compareKeyTo(stop) >= 0) {
                return new BoundedSlice<>(first, true);
            }
            bytes += (long) entry.valueOffset() + entry.storedValueLength();
            boolean isOwed = first.isEmpty() && taker == BoundedSlice.Taker.BACKGROUND;
            if (first.size() == taker.maxItems || (bytes > BoundedSlice.MAX_BYTES && !isOwed)) {
                return new BoundedSlice<>(first, false);
            }
            first.add(decodeRow(entry.whole(view), null));
        }
    }

    @Override
    public int staticRowBytes() {
        Entry entry = rows.get(view, STATIC_KEY, 0);
        return entry == null ? 0 : entry.storedValueLength();
    }

    /** Adds the rows of some slices until there are so many. Returns false if that would mean reading more than so much. */
    boolean project(Slices slices, long deletedUpTo, int limit, int maxBytes, ProjectedRows into) {
        int leftBytes = maxBytes;
        for (Slice slice : slices) {
            Cursor cursor = rows.cursor(view, Scan.after(key(slice.start())));
            byte[] stop = key(slice.end());
            while (into.count() < limit) {
                Entry entry = cursor.next(leftBytes);
                if (entry == null || entry.compareKeyTo(stop) >= 0) {
                    break;
                }
                leftBytes -= entry.array().length;
                if (!entry.isWhole() || leftBytes < 0) {
                    return false;
                }
                into.add(entry.array(), entry.valueOffset(), entry.valueLength(), deletedUpTo);
            }
        }
        return true;
    }

    @Override
    public Iterator<RangeTombstone> ranges(Slice slice, boolean reversed) {
        if (ranges.isEmpty()) {
            return Collections.emptyIterator();
        }
        Cursor cursor = ranges.cursor(view, reversed ? descendingFrom(slice.end()) : Scan.after(key(slice.start())));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable RangeTombstone computeNext() {
                Entry entry = cursor.next();
                RangeTombstone range = entry == null ? null : decodeRange(entry);
                return range != null && PartitionContent.overlap(comparator, range.deletedSlice(), slice)
                        ? range
                        : endOfData();
            }
        };
    }

    /** Starts at the last range that begins before a bound, which may well end after it. */
    private Scan descendingFrom(ClusteringBound<?> end) {
        byte[] key = key(end);
        Entry beyond = ranges.cursor(view, Scan.after(key)).next();
        boolean straddles = beyond != null
                && comparator.compare(decodeRange(beyond).deletedSlice().start(), end) < 0;
        return Scan.from(beyond != null && straddles ? beyond.key() : key, true, false);
    }

    @Override
    public boolean hasRanges() {
        return !ranges.isEmpty();
    }

    @Override
    public boolean isEmpty() {
        return rows.isEmpty() && ranges.isEmpty();
    }

    @Override
    public void put(Row row) {
        rows = rows.put(commit(), key(row.clustering()), format.encodeRow(row));
    }

    @Override
    public void remove(Clustering<?> clustering) {
        rows = rows.remove(commit(), key(clustering));
    }

    @Override
    public void put(RangeTombstone range) {
        ranges = ranges.put(commit(), key(range.deletedSlice().end()), format.encodeRange(range));
    }

    @Override
    public void remove(RangeTombstone range) {
        ranges = ranges.remove(commit(), key(range.deletedSlice().end()));
    }

    private byte[] key(ClusteringPrefix<?> prefix) {
        return prefix.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING
                ? STATIC_KEY
                : Keys.clustering(comparator, prefix);
    }

    private Row decodeRow(Entry entry, @Nullable ColumnFilter filter) {
        return format.decodeRow(entry.array(), entry.valueOffset(), entry.valueLength(), filter);
    }

    private RangeTombstone decodeRange(Entry entry) {
        return format.decodeRange(entry.array(), entry.valueOffset(), entry.valueLength());
    }

    private Commit commit() {
        return (Commit) view;
    }
}
