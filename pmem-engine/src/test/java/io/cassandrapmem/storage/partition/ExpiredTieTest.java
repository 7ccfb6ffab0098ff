package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.Lens;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.model.StockTable;
import io.cassandrapmem.storage.store.Generation;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.CellPath;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An expired cell whose value the purge has freed wins and loses timestamp ties as in Cassandra's own memtable. */
class ExpiredTieTest {
    private static final long TIMESTAMP = 42;
    private static final int TTL = 3;

    @AutoClose
    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);

    private final TableMetadata table = RandomRows.newTable()
            .addRegularColumn("bytes", BytesType.instance)
            .addRegularColumn("number", Int32Type.instance)
            .addRegularColumn("map", MapType.getInstance(Int32Type.instance, Int32Type.instance, true))
            .build();
    private final FakeClock clock = new FakeClock();
    private final StockTable stock = new StockTable();
    private Generation generation = machine.store().newGeneration(() -> table);

    @ParameterizedTest
    @ValueSource(strings = {"bytes", "number", "map"})
    void everyRivalFaresAsInAStockMemtable(String name) {
        ColumnMetadata column = table.getColumn(ByteBufferUtil.bytes(name));
        CellPath path = column.isComplex() ? CellPath.create(ByteBufferUtil.bytes(1)) : null;
        long written = clock.nowSecond();
        Cell<?> expired = BufferCell.expiring(column, TIMESTAMP, TTL, written, ByteBufferUtil.bytes(5), path);
        ByteBuffer value = ByteBufferUtil.bytes(9);
        List<Cell<?>> rivals = List.of(
                BufferCell.expiring(column, TIMESTAMP, 1000, written + 5, value, path),
                BufferCell.expiring(column, TIMESTAMP, 1000, written - 5, value, path),
                BufferCell.expiring(column, TIMESTAMP, TTL, written, value, path),
                BufferCell.expiring(column, TIMESTAMP, TTL - 1, written + 1, value, path),
                BufferCell.expiring(column, TIMESTAMP, TTL + 1, written - 1, value, path),
                BufferCell.expiring(column, TIMESTAMP, 1, written + 1, value, path),
                BufferCell.live(column, TIMESTAMP, value, path),
                BufferCell.tombstone(column, TIMESTAMP, written - 1, path),
                BufferCell.tombstone(column, TIMESTAMP, written + 5, path),
                BufferCell.expiring(column, TIMESTAMP - 1, 1000, written + 5, value, path),
                BufferCell.live(column, TIMESTAMP + 1, value, path));
        for (int partition = 0; partition < rivals.size(); partition++) {
            write(partition, expired);
        }
        clock.advance(10);
        SimulatedStore.purge(generation, clock);
        machine.loseAndRegainPower();
        generation = machine.store().generations().get(0);

        for (int partition = 0; partition < rivals.size(); partition++) {
            assertAsStock(partition);
            write(partition, rivals.get(partition));
            assertAsStock(partition);
            SimulatedStore.purge(generation, clock);
            write(partition, rivals.get(0));
            assertAsStock(partition);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 100_000})
    void theValueIsFreedAndReadersGetAPlainTombstone(int valueBytes) {
        ColumnMetadata column = table.getColumn(ByteBufferUtil.bytes("bytes"));
        long written = clock.nowSecond();
        write(0, BufferCell.expiring(column, TIMESTAMP, TTL, written, ByteBuffer.allocate(valueBytes)));
        clock.advance(TTL);

        SimulatedStore.purge(generation, clock);

        assertThat(generation.sizeBytes()).isLessThan(512);
        try (UnfilteredRowIterator rows = generation.scan(KeyRange.ALL).next().unfilteredIterator()) {
            assertThat((Object) Iterables.getOnlyElement(((Row) rows.next()).cells()))
                    .isEqualTo(BufferCell.tombstone(column, TIMESTAMP, written));
        }
    }

    private void write(int partition, Cell<?> cell) {
        PartitionUpdate update =
                PartitionUpdate.singleRowUpdate(table, key(partition), BTreeRow.singleCellRow(Clustering.EMPTY, cell));
        generation.put(update);
        stock.put(update);
    }

    /** Asserts that the data and the digest that a replica would send match Cassandra's own memtable. */
    private void assertAsStock(int partition) {
        ColumnFilter columns = ColumnFilter.all(table);
        Lens.replica(clock)
                .assertSame(
                        "partition " + partition,
                        generation.read(key(partition), new ReadSelection(Slices.ALL, columns, false)),
                        stock.partition(table, key(partition)).unfilteredIterator(columns, Slices.ALL, false));
    }

    private DecoratedKey key(int partition) {
        return table.partitioner.decorateKey(ByteBufferUtil.bytes(partition));
    }
}
