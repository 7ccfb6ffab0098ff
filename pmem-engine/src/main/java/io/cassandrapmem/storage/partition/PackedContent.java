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
 * <p>Invariant: {@link #ranges} is sorted and disjoint. Changes affect only this object until the caller stores the
 * output of {@link #write}. Not thread-safe, even for reads, which cache decoded clusterings.
 */
final class PackedContent implements PartitionContent {
    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final SortedRows rows;
    private final List<RangeTombstone> ranges = new ArrayList<>();
    private @Nullable StoredRow staticRow;

    PackedContent(RowFormat format) {
        this.format = format;
        this.comparator = format.metadata().comparator;
        this.rows = new SortedRows(format);
    }

    /**
     * Parses the remainder of {@code in}, whose backing array must be {@code bytes}. The result refers to that array.
     */
    static PackedContent read(RowFormat format, byte[] bytes, Input in) {
        PackedContent content = new PackedContent(format);
        long counts = in.readUnsignedVInt();
        if ((counts & 1) != 0) {
            content.staticRow = StoredRow.readSized(bytes, in);
        }
        for (long left = counts >>> 1; left > 0; left--) {
            int length = in.readLength();
            content.ranges.add(format.decodeRange(bytes, in.position(), length));
            in.skip(length);
        }
        while (in.remaining() > 0) {
            content.rows.append(StoredRow.readSized(bytes, in));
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
            staticRow.writeSized(out);
        }
        for (RangeTombstone range : ranges) {
            out.writeSized(format.encodeRange(range));
        }
        for (StoredRow row : rows.all()) {
            row.writeSized(out);
        }
    }

    /** Returns the number of rows and range tombstones, counting the static row. */
    int items() {
        return rows.all().size() + ranges.size() + (staticRow == null ? 0 : 1);
    }

    boolean hasRowLargerThan(int bytes) {
        return staticRowBytes() > bytes
                || (rows.sizeBytes() > bytes && rows.all().stream().anyMatch(row -> row.length > bytes));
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
        StoredRow row = isStatic(clustering) ? staticRow : rows.get(clustering);
        return row == null ? null : decode(row, filter);
    }

    @Override
    public Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter) {
        List<StoredRow> selected = rows.in(slice);
        return Iterators.transform(
                (reversed ? Lists.reverse(selected) : selected).iterator(), row -> decode(row, filter));
    }

    void project(Slice slice, int limit, RowSink into) {
        List<StoredRow> selected = rows.in(slice);
        for (int i = 0; i < selected.size() && into.count() < limit; i++) {
            StoredRow row = selected.get(i);
            into.add(row.bytes, row.offset, row.length);
        }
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
        if (row.isStatic()) {
            staticRow = StoredRow.encode(format, row);
        } else {
            rows.put(row);
        }
    }

    @Override
    public boolean mergeWithoutDecoding(Row update) {
        return !update.isStatic() && rows.mergeWithoutDecoding(update);
    }

    @Override
    public void remove(Clustering<?> clustering) {
        if (isStatic(clustering)) {
            staticRow = null;
        } else {
            rows.remove(clustering);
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

    private Row decode(StoredRow stored, @Nullable ColumnFilter filter) {
        Row row = stored.decode(format, filter);
        if (row.isStatic() != stored.equals(staticRow)) {
            throw new FormatException("A partition has a static row and a regular one in each other's place.");
        }
        return row;
    }

    private static boolean isStatic(Clustering<?> clustering) {
        return clustering.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING;
    }
}
