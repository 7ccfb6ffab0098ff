package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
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
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * The content of a partition that is stored entirely in its entry's value, so that a read is one random access. Rows
 * are decoded only on demand, and rows that an update does not change are copied as bytes.
 *
 * <pre>
 * twice the number of range tombstones, plus one if there is a static row
 * the static row, if there is one
 * the range tombstones, in clustering order
 * the rows, in clustering order, up to the end of the value
 * </pre>
 *
 * <p>Each row and range tombstone is stored as a length followed by that many bytes.
 *
 * <p>Invariants: {@link #rows} is sorted by clustering, and {@link #ranges} is sorted and disjoint. Changes affect only
 * this object until the caller stores the output of {@link #write}. Not thread-safe, even for reads, which cache
 * decoded clusterings.
 */
final class PackedContent implements PartitionContent {
    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final List<Span> rows = new ArrayList<>();
    private final List<RangeTombstone> ranges = new ArrayList<>();
    private @Nullable Span staticRow;
    /** The index after the row that was merged last. An update's rows are sorted, so its next row is often there. */
    private int nextToMerge;

    PackedContent(RowFormat format) {
        this.format = format;
        this.comparator = format.metadata().comparator;
    }

    /**
     * Parses the remainder of {@code in}, whose backing array must be {@code bytes}. The result refers to that array.
     */
    static PackedContent read(RowFormat format, byte[] bytes, Input in) {
        PackedContent content = new PackedContent(format);
        long counts = in.readUnsignedVInt();
        if ((counts & 1) != 0) {
            content.staticRow = Span.read(bytes, in);
        }
        for (long left = counts >>> 1; left > 0; left--) {
            Span span = Span.read(bytes, in);
            content.ranges.add(format.decodeRange(bytes, span.offset, span.length));
        }
        while (in.remaining() > 0) {
            content.rows.add(Span.read(bytes, in));
        }
        return content;
    }

    /** Returns whether the encoded content has a static row. Reads only the first number of the content. */
    static boolean hasStaticRow(Input in) {
        return (in.readUnsignedVInt() & 1) != 0;
    }

    void write(Output out) {
        out.writeUnsignedVInt(2L * ranges.size() + (staticRow == null ? 0 : 1));
        if (staticRow != null) {
            staticRow.write(out);
        }
        for (RangeTombstone range : ranges) {
            out.writeSized(format.encodeRange(range));
        }
        for (Span row : rows) {
            row.write(out);
        }
    }

    /** Returns the number of rows and range tombstones, counting the static row. */
    int items() {
        return rows.size() + ranges.size() + (staticRow == null ? 0 : 1);
    }

    boolean hasRowLargerThan(int bytes) {
        for (int i = 0; i < rows.size(); i++) {
            if (rows.get(i).length > bytes) {
                return true;
            }
        }
        return staticRowBytes() > bytes;
    }

    @Override
    public int staticRowBytes() {
        return staticRow == null ? 0 : staticRow.length;
    }

    /** Returns all rows of the slice regardless of the budget, because they are already in memory. */
    @Override
    public BoundedSlice<Row> firstRows(Slice slice, BoundedSlice.Budget budget) {
        return new BoundedSlice<>(Lists.newArrayList(rows(slice, false, null)), true);
    }

    @Override
    public @Nullable Row row(Clustering<?> clustering, @Nullable ColumnFilter filter) {
        if (isStatic(clustering)) {
            return staticRow == null ? null : decode(staticRow, filter);
        }
        int index = search(clustering);
        return index < 0 ? null : decode(rows.get(index), filter);
    }

    @Override
    public Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter) {
        List<Span> selected = rowsIn(slice);
        return Iterators.transform(
                (reversed ? Lists.reverse(selected) : selected).iterator(), span -> decode(span, filter));
    }

    void project(Slice slice, int limit, RowSink into) {
        List<Span> selected = rowsIn(slice);
        for (int i = 0; i < selected.size() && into.count() < limit; i++) {
            Span row = selected.get(i);
            into.add(row.bytes, row.offset, row.length);
        }
    }

    private List<Span> rowsIn(Slice slice) {
        // A bound never compares equal to a row's clustering, so the search always returns an insertion point.
        int from = slice.start().isBottom() ? 0 : ~search(slice.start());
        int to = slice.end().isTop() ? rows.size() : ~search(slice.end());
        return rows.subList(from, Math.max(from, to));
    }

    @Override
    public Iterator<RangeTombstone> ranges(Slice slice, boolean reversed) {
        if (ranges.isEmpty()) {
            return Collections.emptyIterator();
        }
        List<RangeTombstone> selected = ranges.subList(firstEndingAfter(slice.start()), ranges.size());
        return Iterators.filter(
                (reversed ? Lists.reverse(selected) : selected).iterator(),
                range -> PartitionContent.overlap(comparator, range.deletedSlice(), slice));
    }

    @Override
    public boolean hasRanges() {
        return !ranges.isEmpty();
    }

    @Override
    public boolean isEmpty() {
        return items() == 0;
    }

    @Override
    public void put(Row row) {
        Span span = encode(row);
        if (row.isStatic()) {
            staticRow = span;
            return;
        }
        int index = search(row.clustering());
        if (index >= 0) {
            rows.set(index, span);
        } else {
            rows.add(~index, span);
        }
    }

    @Override
    public boolean mergeWithoutDecoding(Row update) {
        if (update.isStatic()) {
            return false;
        }
        int index = isNextToMerge(update.clustering()) ? nextToMerge : search(update.clustering());
        nextToMerge = (index < 0 ? ~index : index) + 1;
        if (index < 0) {
            rows.add(~index, encode(update));
            return true;
        }
        Span stored = rows.get(index);
        Output merged = format.mergeAsBytes(stored.bytes, stored.offset, stored.length, clusteringOf(stored), update);
        if (merged != null) {
            rows.set(index, new Span(merged.array(), 0, merged.size(), stored.clustering));
        }
        return merged != null;
    }

    private boolean isNextToMerge(Clustering<?> clustering) {
        return nextToMerge > 0
                && nextToMerge < rows.size()
                && comparator.compare(clusteringOf(rows.get(nextToMerge)), clustering) == 0;
    }

    private Span encode(Row row) {
        byte[] bytes = format.encodeRow(row);
        return new Span(bytes, 0, bytes.length, row.clustering());
    }

    @Override
    public void remove(Clustering<?> clustering) {
        if (isStatic(clustering)) {
            staticRow = null;
            return;
        }
        int index = search(clustering);
        if (index >= 0) {
            rows.remove(index);
        }
    }

    @Override
    public void put(RangeTombstone range) {
        ranges.add(firstEndingAfter(range.deletedSlice().start()), range);
    }

    @Override
    public void remove(RangeTombstone range) {
        ranges.remove(firstEndingAfter(range.deletedSlice().start()));
    }

    private int firstEndingAfter(ClusteringBound<?> start) {
        int index = Collections.binarySearch(
                Lists.transform(ranges, range -> range.deletedSlice().end()), start, comparator);
        return index >= 0 ? index + 1 : ~index;
    }

    /** As {@link Collections#binarySearch}, whose shared call sites the JIT compiler cannot inline for this list. */
    private int search(ClusteringPrefix<?> prefix) {
        int low = 0;
        int high = rows.size();
        while (low < high) {
            int middle = (low + high) >>> 1;
            int order = comparator.compare(clusteringOf(rows.get(middle)), prefix);
            if (order == 0) {
                return middle;
            } else if (order < 0) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return ~low;
    }

    private Clustering<?> clusteringOf(Span span) {
        if (span.clustering == null) {
            span.clustering = format.decodeClustering(span.bytes, span.offset, span.length);
        }
        return span.clustering;
    }

    private Row decode(Span span, @Nullable ColumnFilter filter) {
        Row row = format.decodeRow(span.bytes, span.offset, span.length, filter);
        if (row.isStatic() != span.equals(staticRow)) {
            throw new FormatException("A partition has a static row and a regular one in each other's place.");
        }
        return row;
    }

    private static boolean isStatic(Clustering<?> clustering) {
        return clustering.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING;
    }

    /** One encoded row or range tombstone, as a part of a byte array. */
    private static final class Span {
        final byte[] bytes;
        final int offset;
        final int length;

        @Nullable
        Clustering<?> clustering;

        Span(byte[] bytes, int offset, int length, @Nullable Clustering<?> clustering) {
            this.bytes = bytes;
            this.offset = offset;
            this.length = length;
            this.clustering = clustering;
        }

        static Span read(byte[] bytes, Input in) {
            int length = in.readLength();
            Span span = new Span(bytes, in.position(), length, null);
            in.skip(length);
            return span;
        }

        void write(Output out) {
            out.writeSized(bytes, offset, length);
        }
    }
}
