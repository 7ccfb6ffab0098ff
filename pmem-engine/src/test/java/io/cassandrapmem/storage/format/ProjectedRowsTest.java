package io.cassandrapmem.storage.format;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import io.cassandrapmem.art.sim.Soak;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.apache.cassandra.db.DeletionPurger;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ProjectedRowsTest {
    private static final int NOW = 1000;
    private static final ByteBuffer KEY = ByteBufferUtil.bytes("key");

    static LongStream seeds() {
        return Soak.seeds(10, 1000);
    }

    @BeforeAll
    static void initialize() {
        RandomRows.initializeCassandra();
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void areWhatCassandraLeavesOfTheDecodedRows(long seed) throws IOException {
        Random random = new Random(seed);
        TableMetadata table = flatTable().build();
        // The last column is never written, so the dictionary has no id for it.
        List<ColumnMetadata> written =
                ImmutableList.copyOf(table.regularColumns()).subList(0, 3);
        RowFormat format = formatOf(table, written);
        List<ColumnMetadata> selected = new ArrayList<>(table.columns());
        Collections.shuffle(selected, random);
        selected = selected.subList(0, 1 + random.nextInt(selected.size()));
        ProjectedRows rows = new ProjectedRows(format.project(selected).orElseThrow(), new ByteBuffer[] {KEY}, NOW, 0);
        ByteArrayOutputStream expected = new ByteArrayOutputStream();
        int live = 0;

        for (int ck = 0; ck < 500; ck++) {
            Row row = randomRow(table, written, ck, random);
            DeletionTime deletion =
                    random.nextInt(4) == 0 ? DeletionTime.build(random.nextInt(5), NOW) : DeletionTime.LIVE;
            byte[] bytes = format.encodeRow(row);
            rows.begin(deletion);
            rows.add(bytes, 0, bytes.length);

            Row unshadowed = row.filter(ColumnFilter.all(table), deletion, false, table);
            Row left = unshadowed == null ? null : unshadowed.purge(DeletionPurger.PURGE_ALL, NOW, false);
            if (left != null && !left.isEmpty()) {
                live++;
                write(left, selected, new DataOutputStream(expected));
            }
        }

        assertThat(rows.count()).isEqualTo(live).isBetween(100, 450);
        for (int headBytes = 0; headBytes < 40; headBytes++) {
            ByteBuffer response = rows.afterHead(headBytes);
            assertThat(response.position(response.position() + headBytes))
                    .isEqualTo(ByteBuffer.wrap(expected.toByteArray()));
        }
    }

    @Test
    void aCellThatIsNewerThanTheDropOfItsColumnKeepsNoRowAlive() {
        TableMetadata before = flatTable().build();
        ColumnMetadata dropped = before.regularColumns().getSimple(0);
        RowFormat old = formatOf(before, before.regularColumns());
        byte[] row = old.encodeRow(BTreeRow.singleCellRow(
                before.comparator.make(1), BufferCell.live(dropped, 10, ByteBufferUtil.bytes(1))));
        TableMetadata after = before.unbuild()
                .removeRegularOrStaticColumn(dropped.name)
                .recordColumnDrop(dropped, 5)
                .build();
        ProjectedRows rows = new ProjectedRows(
                new RowFormat(after, old.dictionary())
                        .project(after.clusteringColumns())
                        .orElseThrow(),
                new ByteBuffer[] {KEY},
                NOW,
                0);

        rows.add(row, 0, row.length);

        assertThat(rows.count()).isZero();
    }

    @Test
    void aTableWithACollectionOrAStaticColumnHasNone() {
        for (TableMetadata table : List.of(
                flatTable()
                        .addRegularColumn("s", SetType.getInstance(Int32Type.instance, true))
                        .build(),
                flatTable().addStaticColumn("s", Int32Type.instance).build())) {
            assertThat(formatOf(table, table.regularAndStaticColumns()).project(table.clusteringColumns()))
                    .isEmpty();
        }
    }

    private static TableMetadata.Builder flatTable() {
        return RandomRows.newTable()
                .addClusteringColumn("ck", Int32Type.instance)
                .addRegularColumn("a", Int32Type.instance)
                .addRegularColumn("b", BytesType.instance)
                .addRegularColumn("c", Int32Type.instance)
                .addRegularColumn("d", BytesType.instance);
    }

    private static RowFormat formatOf(TableMetadata table, Iterable<ColumnMetadata> written) {
        return new RowFormat(
                table,
                ColumnDictionary.EMPTY.extendedWith(
                        RegularAndStaticColumns.builder().addAll(written).build()));
    }

    private static Row randomRow(TableMetadata table, List<ColumnMetadata> columns, int ck, Random random) {
        Row.Builder row = BTreeRow.unsortedBuilder();
        row.newRow(table.comparator.make(ck));
        if (random.nextInt(4) == 0) {
            row.addRowDeletion(Row.Deletion.regular(DeletionTime.build(random.nextInt(5), NOW)));
        }
        if (random.nextBoolean()) {
            row.addPrimaryKeyLivenessInfo(LivenessInfo.create(random.nextInt(5), random.nextInt(4), NOW - 2));
        }
        for (ColumnMetadata column : columns) {
            ByteBuffer value =
                    random.nextInt(8) == 0 ? ByteBufferUtil.EMPTY_BYTE_BUFFER : ByteBufferUtil.bytes(random.nextInt());
            switch (random.nextInt(5)) {
                case 0 -> row.addCell(BufferCell.live(column, random.nextInt(5), value));
                case 1 ->
                    row.addCell(BufferCell.expiring(column, random.nextInt(5), 1 + random.nextInt(3), NOW - 2, value));
                case 2 -> row.addCell(BufferCell.tombstone(column, random.nextInt(5), NOW + random.nextInt(3) - 1));
                default -> {
                    // The row lacks this cell.
                }
            }
        }
        return row.build();
    }

    private static void write(Row row, List<ColumnMetadata> selected, DataOutputStream out) throws IOException {
        for (ColumnMetadata column : selected) {
            Cell<?> cell = column.isRegular() ? row.getCell(column) : null;
            ByteBuffer value = column.isPartitionKey()
                    ? KEY
                    : column.isClusteringColumn() ? row.clustering().bufferAt(0) : cell == null ? null : cell.buffer();
            out.writeInt(value == null ? -1 : value.remaining());
            out.write(value == null ? new byte[0] : ByteBufferUtil.getArray(value));
        }
    }
}
