package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/** One encoded row, as a part of a byte array. Not thread-safe, even for reads, which cache the decoded clustering. */
final class StoredRow {
    final byte[] bytes;
    final int offset;
    final int length;

    private @Nullable Clustering<?> clustering;

    StoredRow(byte[] bytes, int offset, int length) {
        this.bytes = bytes;
        this.offset = offset;
        this.length = length;
    }

    static StoredRow encode(RowFormat format, Row row) {
        byte[] bytes = format.encodeRow(row);
        StoredRow stored = new StoredRow(bytes, 0, bytes.length);
        stored.clustering = row.clustering();
        return stored;
    }

    /** Reads a length and that many bytes from {@code in}, whose backing array must be {@code bytes}. */
    static StoredRow readSized(byte[] bytes, Input in) {
        int length = in.readLength();
        StoredRow row = new StoredRow(bytes, in.position(), length);
        in.skip(length);
        return row;
    }

    static int sizeOf(List<StoredRow> rows) {
        int bytes = 0;
        for (int i = 0; i < rows.size(); i++) {
            bytes += rows.get(i).length;
        }
        return bytes;
    }

    void writeSized(Output out) {
        out.writeSized(bytes, offset, length);
    }

    Clustering<?> clustering(RowFormat format) {
        if (clustering == null) {
            clustering = format.decodeClustering(bytes, offset, length);
        }
        return clustering;
    }

    Row decode(RowFormat format, @Nullable ColumnFilter filter) {
        return format.decodeRow(bytes, offset, length, filter);
    }

    /** Returns this row with an update merged in, or null if the merge needs the row to be decoded. */
    @Nullable
    StoredRow mergeAsBytes(RowFormat format, Row update) {
        Output out = format.mergeAsBytes(bytes, offset, length, clustering(format), update);
        if (out == null) {
            return null;
        }
        StoredRow merged = new StoredRow(out.array(), 0, out.size());
        merged.clustering = clustering;
        return merged;
    }
}
