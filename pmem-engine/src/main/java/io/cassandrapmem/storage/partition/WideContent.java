package io.cassandrapmem.storage.partition;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.format.RowSink;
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
 * The content of a wide partition: a subtree of rows keyed by clustering, and a subtree of range tombstones keyed by
 * end bound. The range tombstones are disjoint, so they are also in the order of their start bounds. The static row is
 * in the subtree of rows, under the empty key. While any row has {@linkplain RowDeltas deltas}, there is a third
 * subtree for them. Every method that returns a row has merged the row's deltas into it.
 *
 * <p>The subtrees are copy-on-write. A change replaces {@link #rows} or {@link #ranges} in this object only; readers
 * see the change once the caller stores {@link #subtrees} in the partition's entry. Not thread-safe, and usable only
 * while its view is open.
 */
final class WideContent implements PartitionContent {
    private static final byte[] STATIC_KEY = {};

    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final View view;
    private final RowDeltas deltas;
    private Subtree rows;
    private Subtree ranges;

    private WideContent(RowFormat format, View view, Subtree rows, Subtree ranges, RowDeltas deltas) {
        this.format = format;
        this.comparator = format.metadata().comparator;
        this.view = view;
        this.rows = rows;
        this.ranges = ranges;
        this.deltas = deltas;
    }

    static WideContent empty(RowFormat format, Commit commit) {
        return new WideContent(
                format, commit, Subtree.EMPTY, Subtree.EMPTY, new RowDeltas(format, commit, Subtree.EMPTY));
    }

    /** The methods that change the content may be called only if {@code view} is a {@link Commit}. */
    static WideContent of(RowFormat format, View view, Entry partition) {
        return new WideContent(
                format, view, partition.subtree(0), partition.subtree(1), deltasOf(format, view, partition));
    }

    static RowDeltas deltasOf(RowFormat format, View view, Entry partition) {
        return new RowDeltas(format, view, partition.subtreeCount() > 2 ? partition.subtree(2) : Subtree.EMPTY);
    }

    Subtree[] subtrees() {
        return deltas.subtree().isEmpty()
                ? new Subtree[] {rows, ranges}
                : new Subtree[] {rows, ranges, deltas.subtree()};
    }

    long sizeBytes() {
        return rows.sizeBytes() + ranges.sizeBytes() + deltas.subtree().sizeBytes();
    }

    void clear() {
        rows = rows.clear(commit());
        ranges = ranges.clear(commit());
        deltas.clear();
    }

    /** Returns whether reading the row would mean reading more than {@link SmallPartition#MAX_BYTES}. */
    boolean isLarge(Clustering<?> clustering) {
        Entry entry = rows.get(view, key(clustering), 0);
        return entry != null && entry.storedValueLength() > SmallPartition.MAX_BYTES;
    }

    @Override
    public @Nullable Row row(Clustering<?> clustering, @Nullable ColumnFilter filter) {
        Entry entry = rows.get(view, key(clustering));
        return entry == null ? null : decodeRow(entry, filter);
    }

    @Override
    public Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter) {
        // The bottom bound's key sorts after the static row's empty key, so no slice includes the static row.
        Cursor cursor = rows.cursor(view, Scan.from(key(slice.open(reversed)), false, !reversed));
        byte[] stop = key(slice.close(reversed));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable Row computeNext() {
                // The entry may lie beyond the slice, so load a large value only after comparing the key.
                Entry entry = cursor.next(SmallPartition.MAX_BYTES);
                return entry == null || (entry.compareKeyTo(stop) < 0) == reversed
                        ? endOfData()
                        : decodeRow(entry.whole(view), filter);
            }
        };
    }

    @Override
    public BoundedSlice<Row> firstRows(Slice slice, BoundedSlice.Budget budget) {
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
            boolean isNeededForProgress = first.isEmpty() && budget == BoundedSlice.Budget.BACKGROUND;
            if (first.size() == budget.maxItems || (bytes > BoundedSlice.MAX_BYTES && !isNeededForProgress)) {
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

    /**
     * Adds the rows in {@code slices} to {@code into}, until {@code into} holds {@code limit} live rows.
     *
     * @return false if that needs more than {@code maxBytes} to be read; {@code into} is then incomplete
     */
    boolean project(Slices slices, int limit, int maxBytes, RowSink into) {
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
                into.add(entry.array(), entry.valueOffset(), entry.valueLength());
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

    /**
     * Returns a descending scan from the last range tombstone that starts before {@code end}. That tombstone may end
     * after {@code end}, and so have a greater key.
     */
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
        dropDeltas(row.clustering());
        rows = rows.put(commit(), key(row.clustering()), format.encodeRow(row));
    }

    @Override
    public boolean mergeWithoutDecoding(Row update) {
        byte[] key = key(update.clustering());
        Entry stored = rows.get(view, key, SmallPartition.MAX_BYTES);
        if (stored != null && RowDeltas.mayHaveDeltas(stored)) {
            return deltas.tryAdd(stored, update);
        }
        byte[] merged = stored == null ? format.encodeRow(update) : mergeAsBytes(stored, update);
        if (merged != null) {
            rows = rows.put(commit(), key, merged);
        }
        return merged != null;
    }

    private byte @Nullable [] mergeAsBytes(Entry stored, Row update) {
        Clustering<?> clustering = format.decodeClustering(stored.array(), stored.valueOffset(), stored.valueLength());
        Output merged =
                format.mergeAsBytes(stored.array(), stored.valueOffset(), stored.valueLength(), clustering, update);
        return merged == null ? null : merged.toByteArray();
    }

    @Override
    public void remove(Clustering<?> clustering) {
        dropDeltas(clustering);
        rows = rows.remove(commit(), key(clustering));
    }

    private void dropDeltas(Clustering<?> clustering) {
        if (!deltas.subtree().isEmpty() && isLarge(clustering)) {
            deltas.drop(clustering);
        }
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
        return deltas.decode(entry, filter);
    }

    private RangeTombstone decodeRange(Entry entry) {
        return format.decodeRange(entry.array(), entry.valueOffset(), entry.valueLength());
    }

    private Commit commit() {
        return (Commit) view;
    }
}
