package io.cassandrapmem.storage.format;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.sim.Soak;
import java.util.Random;
import java.util.stream.LongStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.DecimalType;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class RowMergerTest {
    private static final int MERGES = 200;

    static LongStream seeds() {
        return Soak.seeds(20, 1000);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aMergeAsBytesLeavesTheBytesOfCassandrasMerge(long seed) {
        Random random = new Random(seed);
        RandomRows rows = new RandomRows(random);
        RowFormat format = formatWithIdsOutOfOrder(rows.values(), 1 + (int) (seed % 20));
        int mergedAsBytes = 0;
        for (int i = 0; i < MERGES; i++) {
            Clustering<?> clustering = rows.clustering(format.metadata());
            Row row = rows.row(format.metadata(), clustering);
            byte[] stored = format.encodeRow(
                    random.nextBoolean() ? row : ExpiredCells.withoutValues(row, RandomRows.NOW_SECONDS + 5));
            Row update = rows.row(format.metadata(), clustering);

            Output merged = format.mergeAsBytes(stored, 0, stored.length, clustering, update);

            if (merged != null) {
                mergedAsBytes++;
                Row expected = ExpiredCells.merge(format.decodeRow(stored, 0, stored.length), update);
                assertThat(merged.toByteArray()).isEqualTo(format.encodeRow(expected));
            }
        }
        assertThat(mergedAsBytes).isGreaterThan(MERGES / 5);
    }

    @Test
    void aRowWithADroppedColumnIsLeftToTheDecoder() {
        TableMetadata before = RandomRows.newTable()
                .addClusteringColumn("ck", DecimalType.instance)
                .addRegularColumn("kept", BytesType.instance)
                .addRegularColumn("dropped", BytesType.instance)
                .build();
        ColumnMetadata dropped = Formats.column(before, "dropped");
        TableMetadata after = before.unbuild()
                .removeRegularOrStaticColumn(dropped.name)
                .recordColumnDrop(dropped, 5)
                .build();
        RowFormat format = Formats.formatOf(before);
        Clustering<?> clustering = Clustering.make(DecimalType.instance.fromString("1.0"));
        byte[] stored = format.encodeRow(rowOf(clustering, dropped));
        Row update = rowOf(clustering, Formats.column(before, "kept"));

        assertThat(format.mergeAsBytes(stored, 0, stored.length, clustering, update))
                .isNotNull();
        assertThat(new RowFormat(after, format.dictionary()).mergeAsBytes(stored, 0, stored.length, clustering, update))
                .isNull();
    }

    private static Row rowOf(Clustering<?> clustering, ColumnMetadata column) {
        return BTreeRow.singleCellRow(clustering, BufferCell.live(column, 1, ByteBufferUtil.bytes(1)));
    }

    /** Adds the columns one by one, as ALTER TABLE does, so that their ids are not in Cassandra's column order. */
    private static RowFormat formatWithIdsOutOfOrder(RandomValues values, int columns) {
        TableMetadata.Builder table = RandomRows.newTable().addClusteringColumn("ck", values.keyType());
        ColumnDictionary dictionary = ColumnDictionary.EMPTY;
        for (int i = 0; i < columns; i++) {
            table.addRegularColumn((values.oneIn(4) ? "a" : "m") + i, values.keyType());
            dictionary = dictionary.extendedWith(table.build().regularAndStaticColumns());
        }
        return new RowFormat(table.build(), dictionary);
    }
}
