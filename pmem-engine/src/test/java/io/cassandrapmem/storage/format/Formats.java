package io.cassandrapmem.storage.format;

import static org.apache.cassandra.utils.ByteBufferUtil.bytes;

import java.util.HexFormat;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/** Shorthand for the tests of this package. */
final class Formats {
    private Formats() {}

    static RowFormat formatOf(TableMetadata table) {
        return new RowFormat(table, ColumnDictionary.EMPTY.extendedWith(table.regularAndStaticColumns()));
    }

    static ColumnMetadata column(TableMetadata table, String name) {
        return table.getColumn(bytes(name));
    }

    static Row roundTrip(RowFormat format, Row row) {
        byte[] encoded = format.encodeRow(row);
        return format.decodeRow(encoded, 0, encoded.length);
    }

    static byte[] hex(String spaced) {
        return HexFormat.of().parseHex(spaced.replace(" ", ""));
    }
}
