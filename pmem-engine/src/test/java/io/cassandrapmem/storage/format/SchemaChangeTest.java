package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Formats.column;
import static io.cassandrapmem.storage.format.Formats.formatOf;
import static io.cassandrapmem.storage.format.Formats.roundTrip;
import static io.cassandrapmem.storage.format.RandomRows.TIMESTAMP;
import static io.cassandrapmem.storage.format.RandomRows.digest;
import static io.cassandrapmem.storage.format.RandomRows.newTable;
import static io.cassandrapmem.storage.format.RandomValues.userType;
import static org.apache.cassandra.utils.ByteBufferUtil.bytes;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.cassandra.cql3.FieldIdentifier;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.DroppedColumn;
import org.apache.cassandra.schema.TableMetadata;

class SchemaChangeTest {
    private static final long DROPPED_AT = TIMESTAMP + 5;

    @Property(tries = 300, seed = "1")
    void aReaderThatDoesNotKnowAColumnYetMergesItsCellsLikeOneThatDoes(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata newer = rows.table();
        TableMetadata.Builder older = newer.unbuild();
        for (ColumnMetadata column : newer.regularAndStaticColumns()) {
            if (random.nextBoolean()) {
                older.removeRegularOrStaticColumn(column.name);
            }
        }
        RowFormat current = formatOf(newer);
        RowFormat stale = new RowFormat(
                older.build(), ColumnDictionary.decode(current.dictionary().encode()));
        Row stored = rows.anyRow(newer);
        Row update = rows.row(newer, stored.clustering());

        byte[] merged = stale.encodeRow(Rows.merge(roundTrip(stale, stored), update));

        assertThat(merged).isEqualTo(current.encodeRow(Rows.merge(stored, update)));
    }

    @Property(tries = 300, seed = "2")
    void aDropRemovesWhatWasWrittenUpToItAndNothingElse(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata before = rows.table();
        TableMetadata.Builder builder = before.unbuild();
        for (ColumnMetadata column : before.regularAndStaticColumns()) {
            if (random.nextBoolean()) {
                builder.recordColumnDrop(column, DROPPED_AT);
                boolean isAddedAgain = random.nextBoolean();
                if (!isAddedAgain) {
                    builder.removeRegularOrStaticColumn(column.name);
                }
            }
        }
        TableMetadata after = builder.build();
        Row row = rows.anyRow(before);

        Row decoded = roundTrip(new RowFormat(after, formatOf(before).dictionary()), row);

        Row expected = withoutDropped(row, after);
        assertThat((Object) decoded).isEqualTo(expected);
        assertThat(decoded.hasDeletion(0)).isEqualTo(expected.hasDeletion(0));
    }

    @Example
    void aColumnAddedAgainWithACompatibleTypeKeepsItsIdAndShowsTheNewType() {
        TableMetadata before = tableOf(UTF8Type.instance);
        TableMetadata after = droppedAndAdded(before, BytesType.instance);
        ColumnDictionary dictionary = formatOf(before).dictionary();
        RowFormat format = new RowFormat(after, dictionary);

        assertThat(dictionary.covers(after.regularAndStaticColumns())).isTrue();
        assertThat(dictionary.extendedWith(after.regularAndStaticColumns())).isSameAs(dictionary);
        assertThat(roundTrip(format, rowOf(before, DROPPED_AT, bytes("old"))).isEmpty())
                .isTrue();
        assertThat((Object) roundTrip(format, rowOf(before, DROPPED_AT + 1, bytes("late"))))
                .isEqualTo(rowOf(after, DROPPED_AT + 1, bytes("late")));
    }

    @Example
    void aColumnAddedAgainWithAnotherLayoutGetsANewIdAndOldRowsStayReadable() {
        TableMetadata before = tableOf(Int32Type.instance);
        RowFormat original = formatOf(before);
        byte[] dropped = original.encodeRow(rowOf(before, DROPPED_AT, bytes(1)));
        Row late = rowOf(before, DROPPED_AT + 1, bytes(2));
        List<TableMetadata> afters = List.of(
                droppedAndAdded(before, LongType.instance),
                droppedAndAdded(before, BytesType.instance),
                droppedAndAdded(before, SetType.getInstance(Int32Type.instance, true)));

        for (TableMetadata after : afters) {
            assertThat(original.dictionary().covers(after.regularAndStaticColumns()))
                    .isFalse();
            RowFormat format =
                    new RowFormat(after, original.dictionary().extendedWith(after.regularAndStaticColumns()));
            Row fresh = new RandomRows(new Random(3)).row(after, Clustering.EMPTY);

            assertThat(format.dictionary().size()).isEqualTo(2);
            assertThat(format.decodeRow(dropped, 0, dropped.length).isEmpty()).isTrue();
            assertThat(format.encodeRow(late)).isEqualTo(original.encodeRow(late));
            assertThat((Object) roundTrip(format, late)).isEqualTo(late);
            assertThat((Object) roundTrip(format, fresh)).isEqualTo(withoutDropped(fresh, after));
        }
    }

    @Example
    void aStaticColumnIsNotItsRegularNamesake() {
        TableMetadata withStatic = newTable()
                .addClusteringColumn("ck", Int32Type.instance)
                .addStaticColumn("v", Int32Type.instance)
                .build();

        assertThat(formatOf(tableOf(Int32Type.instance)).dictionary().covers(withStatic.regularAndStaticColumns()))
                .isFalse();
    }

    @Example
    void aKeyColumnRenamedToADroppedColumnDoesNotAdoptItsCells() {
        TableMetadata before = tableOf(BytesType.instance);
        TableMetadata after = before.unbuild()
                .removeRegularOrStaticColumn(column(before, "v").name)
                .recordColumnDrop(column(before, "v"), DROPPED_AT)
                .renamePrimaryKeyColumn(column(before, "pk").name, column(before, "v").name)
                .build();
        Row late = rowOf(before, DROPPED_AT + 1, bytes(1));

        assertThat((Object) roundTrip(new RowFormat(after, formatOf(before).dictionary()), late))
                .isEqualTo(late);
    }

    @Property(tries = 50, seed = "4")
    void addingAndRenamingFieldsOfAUserTypeKeepsItsId(@ForAll Random random, @ForAll boolean isMultiCell) {
        UserType original = userType(List.of(Int32Type.instance), isMultiCell);
        UserType altered = new UserType(
                original.keyspace,
                original.name,
                List.of(FieldIdentifier.forUnquoted("renamed"), FieldIdentifier.forUnquoted("added")),
                List.of(Int32Type.instance, UTF8Type.instance),
                isMultiCell);
        RowFormat stale = formatOf(tableOf(original));
        RowFormat current = new RowFormat(tableOf(altered), stale.dictionary());
        Row row = new RandomRows(random).row(current.metadata(), Clustering.EMPTY);

        Row throughStale = roundTrip(stale, row);

        assertThat(digest(throughStale)).isEqualTo(digest(row));
        assertThat((Object) roundTrip(current, throughStale)).isEqualTo(row);
    }

    private static TableMetadata tableOf(AbstractType<?> type) {
        return newTable().addRegularColumn("v", type).build();
    }

    private static TableMetadata droppedAndAdded(TableMetadata table, AbstractType<?> newType) {
        return table.unbuild()
                .removeRegularOrStaticColumn(column(table, "v").name)
                .recordColumnDrop(column(table, "v"), DROPPED_AT)
                .addRegularColumn("v", newType)
                .build();
    }

    private static Row rowOf(TableMetadata table, long timestamp, ByteBuffer value) {
        return BTreeRow.singleCellRow(Clustering.EMPTY, BufferCell.live(column(table, "v"), timestamp, value));
    }

    /** Removes the data of dropped columns from a row, by the rule that Cassandra applies when it reads an SSTable. */
    private static Row withoutDropped(Row row, TableMetadata table) {
        Row.Builder kept = BTreeRow.sortedBuilder();
        kept.newRow(row.clustering());
        kept.addPrimaryKeyLivenessInfo(row.primaryKeyLivenessInfo());
        kept.addRowDeletion(row.deletion());
        for (ColumnData data : row) {
            DroppedColumn dropped = table.droppedColumns.get(data.column().name.bytes);
            long droppedAt = dropped == null ? Long.MIN_VALUE : dropped.droppedTime;
            if (data instanceof ComplexColumnData complex
                    && complex.complexDeletion().markedForDeleteAt() > droppedAt) {
                kept.addComplexDeletion(data.column(), complex.complexDeletion());
            }
            for (Cell<?> cell :
                    data instanceof ComplexColumnData complex ? complex : List.<Cell<?>>of((Cell<?>) data)) {
                if (cell.timestamp() > droppedAt) {
                    kept.addCell(cell);
                }
            }
        }
        return kept.build();
    }
}
