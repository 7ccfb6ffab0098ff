package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Encodes and decodes the rows and range tombstones of a table, under one version of its schema and one version of its
 * dictionary. Immutable and thread-safe.
 *
 * <p>The encoded bytes depend only on the dictionary; the schema decides only what a decoded row shows. Decoded values
 * may be views of the array that was passed in, so the caller must not change that array afterwards.
 */
public final class RowFormat {
    private static final int START_IS_INCLUSIVE = 0x01;
    private static final int END_IS_INCLUSIVE = 0x02;

    private final TableMetadata metadata;
    private final ColumnDictionary dictionary;
    private final boolean isFlat;
    private final boolean mergesAsBytes;

    /** The dictionary's columns, by id. */
    final BoundColumn[] columns;

    final int clusteringSize;

    public RowFormat(TableMetadata metadata, ColumnDictionary dictionary) {
        this.metadata = metadata;
        this.dictionary = dictionary;
        this.columns = BoundColumn.bindAll(dictionary, metadata);
        this.clusteringSize = metadata.comparator.size();
        this.isFlat = !metadata.isCounter()
                && !metadata.isView()
                && !metadata.isCompactTable()
                && Stream.of(columns).allMatch(column -> column.metadata.isRegular() && column.metadata.isSimple())
                && Stream.of(columns).mapToInt(column -> column.rank).distinct().count() == columns.length;
        this.mergesAsBytes = isFlat
                && columns.length <= RowMerger.MAX_COLUMNS
                && Stream.of(columns).noneMatch(BoundColumn::hasBeenDropped);
    }

    public TableMetadata metadata() {
        return metadata;
    }

    public ColumnDictionary dictionary() {
        return dictionary;
    }

    /**
     * Encodes a regular or a static row, with its clustering. The row may have columns that the schema lacks.
     *
     * @throws IllegalArgumentException if the dictionary has no id for one of the row's columns
     */
    public byte[] encodeRow(Row row) {
        Output out = new Output();
        new RowEncoder(dictionary, out).write(row);
        return out.toByteArray();
    }

    /**
     * Decodes a row without the data that a DROP of a column has removed, so the result may be empty. Keeps the cells
     * of a column that this version of the schema does not know yet, so it is safe to merge an update into the result
     * and store the merged row.
     */
    public Row decodeRow(byte[] bytes, int offset, int length) {
        return new RowDecoder(columns, new Input(bytes, offset, length)).read(clusteringSize, null);
    }

    /**
     * Decodes a row for a read. Leaves out the columns that the filter does not fetch, and the TTLs that
     * {@link ExpiredCells} stores in tombstones. The caller must still apply {@link Row#filter}, which returns either
     * null or an empty row if nothing is left.
     *
     * @param filter if null, this method is the same as {@link #decodeRow(byte[], int, int)}, and keeps those TTLs
     */
    public Row decodeRow(byte[] bytes, int offset, int length, @Nullable ColumnFilter filter) {
        return new RowDecoder(columns, new Input(bytes, offset, length)).read(clusteringSize, filter);
    }

    /**
     * Merges an update into a stored row without decoding the row's cells. Returns null if the caller must decode the
     * row and merge with Cassandra's rules, which gives the same bytes.
     *
     * @param clustering the stored row's own clustering
     */
    public @Nullable Output mergeAsBytes(byte[] bytes, int offset, int length, Clustering<?> clustering, Row update) {
        return mergesAsBytes ? new RowMerger(this, bytes, offset, length).merge(clustering, update) : null;
    }

    /** Decodes only the clustering of a row, which is all that a search among stored rows needs. */
    public Clustering<?> decodeClustering(byte[] bytes, int offset, int length) {
        return new RowDecoder(columns, new Input(bytes, offset, length)).readClusteringOnly(clusteringSize);
    }

    /**
     * Returns whether a {@link RowSink} can read this format's rows. That is false for a counter table, a view and a
     * compact table, and if the dictionary has a static column, a complex column, or two entries for one column.
     */
    public boolean isFlat() {
        return isFlat;
    }

    /** Returns a projection of the selected columns, or empty unless the format {@link #isFlat}. */
    public Optional<Projection> project(List<ColumnMetadata> selected) {
        return isFlat ? Optional.of(new Projection(this, selected)) : Optional.empty();
    }

    public byte[] encodeRange(RangeTombstone range) {
        ClusteringBound<?> start = range.deletedSlice().start();
        ClusteringBound<?> end = range.deletedSlice().end();
        Output out = new Output();
        out.writeByte((start.isInclusive() ? START_IS_INCLUSIVE : 0) | (end.isInclusive() ? END_IS_INCLUSIVE : 0));
        ClusteringValues.write(start, out);
        ClusteringValues.write(end, out);
        out.writeDeletionTime(range.deletionTime());
        return out.toByteArray();
    }

    public RangeTombstone decodeRange(byte[] bytes, int offset, int length) {
        Input in = new Input(bytes, offset, length);
        int flags = in.readByte();
        if ((flags & ~(START_IS_INCLUSIVE | END_IS_INCLUSIVE)) != 0) {
            throw in.malformed("the range tombstone has unknown flags");
        }
        ClusteringBound<?> start = readBound(in, true, (flags & START_IS_INCLUSIVE) != 0);
        ClusteringBound<?> end = readBound(in, false, (flags & END_IS_INCLUSIVE) != 0);
        RangeTombstone range = new RangeTombstone(Slice.make(start, end), in.readDeletionTime());
        in.expectEnd();
        return range;
    }

    private ClusteringBound<?> readBound(Input in, boolean isStart, boolean isInclusive) {
        ByteBuffer[] values = ClusteringValues.read(in, 0, clusteringSize);
        return new BufferClusteringBound(ClusteringBound.boundKind(isStart, isInclusive), values);
    }
}
