package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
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
 * Encodes and decodes the rows and range tombstones of a table, under one version of its schema and one of its
 * dictionary. Thread-safe.
 *
 * <p>The bytes depend on the dictionary alone; the schema decides only what a decoded row shows. Decoded values may be
 * views of the array that they came from, which must not change afterwards.
 */
public final class RowFormat {
    private static final int START_IS_INCLUSIVE = 0x01;
    private static final int END_IS_INCLUSIVE = 0x02;

    private final TableMetadata metadata;
    private final ColumnDictionary dictionary;
    private final BoundColumn[] columns;
    private final int clusteringSize;

    public RowFormat(TableMetadata metadata, ColumnDictionary dictionary) {
        this.metadata = metadata;
        this.dictionary = dictionary;
        this.columns = BoundColumn.bindAll(dictionary, metadata);
        this.clusteringSize = metadata.comparator.size();
    }

    public TableMetadata metadata() {
        return metadata;
    }

    public ColumnDictionary dictionary() {
        return dictionary;
    }

    /**
     * Encodes a regular or a static row, with its clustering. The schema need not know its columns.
     *
     * @throws IllegalArgumentException if the dictionary does not cover them
     */
    public byte[] encodeRow(Row row) {
        Output out = new Output();
        new RowEncoder(dictionary, out).write(row);
        return out.toByteArray();
    }

    /**
     * Decodes a row, less what a DROP of a column has removed, so the result may be empty. Cells of a column that
     * the schema merely does not know yet are kept: it is safe to merge into the result and store it again.
     */
    public Row decodeRow(byte[] bytes, int offset, int length) {
        return new RowDecoder(columns, new Input(bytes, offset, length)).read(clusteringSize, null);
    }

    /**
     * Decodes a row for a read, and leaves out the columns that the filter does not fetch and the TTLs that
     * {@link ExpiredCells} keep. The caller still has to
     * apply {@link Row#filter}, which answers a row that has nothing left with null or with an empty row.
     */
    public Row decodeRow(byte[] bytes, int offset, int length, @Nullable ColumnFilter filter) {
        return new RowDecoder(columns, new Input(bytes, offset, length)).read(clusteringSize, filter);
    }

    /** Decodes only the clustering of a row, to search for one. */
    public Clustering<?> decodeClustering(byte[] bytes, int offset, int length) {
        return new RowDecoder(columns, new Input(bytes, offset, length)).readClusteringOnly(clusteringSize);
    }

    /** Empty if the table's rows are not simple enough. */
    public Optional<Projection> project(List<ColumnMetadata> selected) {
        return Projection.of(this, columns, selected);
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
