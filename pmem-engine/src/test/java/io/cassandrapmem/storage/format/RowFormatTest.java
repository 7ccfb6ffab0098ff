package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Formats.column;
import static io.cassandrapmem.storage.format.Formats.formatOf;
import static io.cassandrapmem.storage.format.Formats.hex;
import static io.cassandrapmem.storage.format.Formats.roundTrip;
import static io.cassandrapmem.storage.format.RandomRows.NOW_SECONDS;
import static io.cassandrapmem.storage.format.RandomRows.TIMESTAMP;
import static io.cassandrapmem.storage.format.RandomRows.digest;
import static io.cassandrapmem.storage.format.RandomRows.newTable;
import static org.apache.cassandra.utils.ByteBufferUtil.bytes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.DoubleType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.InetAddressType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.CellPath;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

class RowFormatTest {
    @Property(tries = 400, seed = "1")
    void aRowComesBackEqualAndWithTheSameDigest(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata table = rows.table();
        RowFormat writer = new RowFormat(table, inRandomOrder(table, random));
        RowFormat reader =
                new RowFormat(table, ColumnDictionary.decode(writer.dictionary().encode()));
        for (int i = 0; i < 10; i++) {
            Row row = rows.anyRow(table);
            byte[] encoded = writer.encodeRow(row);
            byte[] framed = new byte[encoded.length + 5];
            System.arraycopy(encoded, 0, framed, 3, encoded.length);

            Row decoded = reader.decodeRow(framed, 3, encoded.length);

            assertSameRow(decoded, row);
            assertThat(reader.encodeRow(decoded)).isEqualTo(encoded);
        }
    }

    @Property(tries = 300, seed = "2")
    void skippingColumnsDoesNotChangeWhatAFilterLeaves(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata table = rows.table();
        RowFormat format = new RowFormat(table, inRandomOrder(table, random));
        for (int i = 0; i < 10; i++) {
            Row row = rows.anyRow(table);
            ColumnFilter filter = rows.columnFilter(table);
            byte[] encoded = format.encodeRow(row);

            Row decoded = format.decodeRow(encoded, 0, encoded.length, filter);

            assertThat(decoded.columns()).allMatch(filter::fetches);
            assertSameRow(orEmpty(decoded.filter(filter, table), row), orEmpty(row.filter(filter, table), row));
        }
    }

    @Property(tries = 200, seed = "3")
    void aRangeTombstoneKeepsItsKindsAndBytes(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata table = rows.table();
        RowFormat format = formatOf(table);
        RangeTombstone range = rows.rangeTombstone(table);
        byte[] encoded = format.encodeRange(range);

        RangeTombstone decoded = format.decodeRange(encoded, 0, encoded.length);

        assertThat(decoded).isEqualTo(range);
        assertThat(decoded.deletionTime().validate())
                .isEqualTo(range.deletionTime().validate());
    }

    @Example
    void theStoredBytesNeverChange() {
        TableMetadata table = newTable()
                .addClusteringColumn("ck", UTF8Type.instance)
                .addRegularColumn("a", Int32Type.instance)
                .addRegularColumn("b", UTF8Type.instance)
                .addRegularColumn("c", Int32Type.instance)
                .addRegularColumn("d", Int32Type.instance)
                .addRegularColumn("s", SetType.getInstance(UTF8Type.instance, true))
                .build();
        ColumnMetadata set = column(table, "s");
        Row.Builder row = BTreeRow.sortedBuilder();
        row.newRow(Clustering.make(bytes("k")));
        row.addPrimaryKeyLivenessInfo(LivenessInfo.withExpirationTime(1000, 10, 50));
        row.addRowDeletion(Row.Deletion.regular(DeletionTime.build(990, 30)));
        row.addCell(new BufferCell(column(table, "a"), 1000, 10, 50, bytes(7), null));
        row.addCell(new BufferCell(column(table, "b"), 1000, 10, 50, bytes("hi"), null));
        row.addCell(BufferCell.tombstone(column(table, "d"), 1002, 45));
        row.addComplexDeletion(set, DeletionTime.build(1001, 45));
        row.addCell(BufferCell.live(set, 1002, bytes(""), CellPath.create(bytes("x"))));
        RowFormat format = formatOf(table);
        Slice slice = Slice.make(ClusteringBound.exclusiveStartOf(Clustering.make(bytes("k"))), ClusteringBound.TOP);

        assertThat(format.encodeRow(row.build()))
                .isEqualTo(hex(
                        "0e 01026b 00000000000003e8 1564 1f13 04" // flags, clustering, liveness, deletion, count
                                + " 01 00000007 026869" // a and b, with the row's stamp
                                + " f0 03 04 0109 00" // d, a tombstone
                                + " 00 2e01 01 40 00 0178 00")); // s, its deletion and one element
        assertThat(format.encodeRange(new RangeTombstone(slice, DeletionTime.build(990, 30))))
                .isEqualTo(hex("02 01026b 00 1fbc0f"));
        assertThat(ColumnDictionary.EMPTY
                        .extendedWith(RegularAndStaticColumns.of(column(table, "a")))
                        .encode())
                .asHexString()
                .isEqualToIgnoringCase("0101" + "0004" + "0161" + "29"
                        + HexFormat.of()
                                .formatHex(bytes("org.apache.cassandra.db.marshal.Int32Type")
                                        .array()));
    }

    @Example
    void anInsertedInsanityRowCostsFifteenBytesBesidesItsValues() {
        TableMetadata table = newTable()
                .addClusteringColumn("date", TimestampType.instance)
                .addRegularColumn("address", InetAddressType.instance)
                .addRegularColumn("dbl", DoubleType.instance)
                .addRegularColumn("lval", LongType.instance)
                .addRegularColumn("fval", FloatType.instance)
                .addRegularColumn("ival", Int32Type.instance)
                .addRegularColumn("uid", TimeUUIDType.instance)
                .addRegularColumn("value", BytesType.instance)
                .build();
        Row.Builder row = BTreeRow.sortedBuilder();
        row.newRow(Clustering.make(bytes(TIMESTAMP)));
        row.addPrimaryKeyLivenessInfo(LivenessInfo.create(TIMESTAMP, NOW_SECONDS));
        int valueBytes = Long.BYTES;
        for (ColumnMetadata column : table.regularColumns()) {
            ByteBuffer value = ByteBuffer.allocate(Math.max(4, column.type.valueLengthIfFixed()));
            row.addCell(BufferCell.live(column, TIMESTAMP, value));
            valueBytes += value.remaining();
        }

        assertThat(formatOf(table).encodeRow(row.build())).hasSize(valueBytes + 15);
    }

    @Example
    void aRowMayHaveThousandsOfColumns() {
        TableMetadata.Builder builder = newTable();
        for (int i = 0; i < 5000; i++) {
            builder.addRegularColumn("column" + i, i % 2 == 0 ? BooleanType.instance : UTF8Type.instance);
        }
        TableMetadata table = builder.build();
        Row.Builder row = BTreeRow.sortedBuilder();
        row.newRow(Clustering.EMPTY);
        table.regularColumns().forEach(column -> row.addCell(BufferCell.live(column, TIMESTAMP, bytes("1"))));

        assertSurvives(formatOf(table), row.build());
    }

    @Example
    void aValueMayHaveSixteenMegabytes() {
        TableMetadata table =
                newTable().addRegularColumn("v", BytesType.instance).build();
        byte[] value = new byte[16 << 20];
        new Random(4).nextBytes(value);
        Cell<?> cell = BufferCell.live(column(table, "v"), TIMESTAMP, ByteBuffer.wrap(value));

        assertSurvives(formatOf(table), BTreeRow.singleCellRow(Clustering.EMPTY, cell));
    }

    @Example
    void aValueOfTheWrongWidthOrOffTheJavaHeapIsKept() {
        TableMetadata table =
                newTable().addRegularColumn("v", Int32Type.instance).build();
        ByteBuffer value = ByteBuffer.allocateDirect(5).put(4, (byte) 9);
        Cell<?> cell = BufferCell.live(column(table, "v"), TIMESTAMP, value);

        assertSurvives(formatOf(table), BTreeRow.singleCellRow(Clustering.EMPTY, cell));
    }

    @Example
    void anEmptyStaticRowIsTheOneThatDigestsRecognise() {
        assertThat((Object) roundTrip(formatOf(newTable().build()), Rows.EMPTY_STATIC_ROW))
                .isSameAs(Rows.EMPTY_STATIC_ROW);
    }

    @Example
    void aColumnThatTheDictionaryLacksIsRefusedByName() {
        TableMetadata table =
                newTable().addRegularColumn("v", Int32Type.instance).build();
        Row row = BTreeRow.singleCellRow(Clustering.EMPTY, BufferCell.live(column(table, "v"), TIMESTAMP, bytes(1)));

        assertThatThrownBy(() -> new RowFormat(table, ColumnDictionary.EMPTY).encodeRow(row))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("ks.t does not cover v");
    }

    private static void assertSurvives(RowFormat format, Row row) {
        assertSameRow(roundTrip(format, row), row);
    }

    private static void assertSameRow(Row actual, Row expected) {
        assertThat((Object) actual).isEqualTo(expected);
        assertThat(digest(actual)).isEqualTo(digest(expected));
        assertThat(actual.primaryKeyLivenessInfo()).hasSameClassAs(expected.primaryKeyLivenessInfo());
        for (long seconds : List.of(-1L, 0L, NOW_SECONDS + 5, Cell.MAX_DELETION_TIME - 1)) {
            assertThat(actual.hasDeletion(seconds)).isEqualTo(expected.hasDeletion(seconds));
        }
        // Look up each cell too: a lookup depends on the shape of the row's B-trees, and iteration does not.
        for (Cell<?> cell : expected.cells()) {
            ColumnMetadata column = cell.column();
            Cell<?> found = column.isSimple() ? actual.getCell(column) : actual.getCell(column, cell.path());
            assertThat(found).isEqualTo(cell);
        }
    }

    private static Row orEmpty(Row filtered, Row original) {
        return filtered == null ? BTreeRow.emptyRow(original.clustering()) : filtered;
    }

    /**
     * Returns a dictionary whose ids are not in column order, as if some columns had been written before the others.
     */
    private static ColumnDictionary inRandomOrder(TableMetadata table, Random random) {
        RegularAndStaticColumns.Builder early = RegularAndStaticColumns.builder();
        int odds = 1 + random.nextInt(3);
        for (ColumnMetadata column : table.regularAndStaticColumns()) {
            if (random.nextInt(odds) == 0) {
                early.add(column);
            }
        }
        return ColumnDictionary.EMPTY.extendedWith(early.build()).extendedWith(table.regularAndStaticColumns());
    }
}
