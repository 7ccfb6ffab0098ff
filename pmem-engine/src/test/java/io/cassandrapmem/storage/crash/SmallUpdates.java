package io.cassandrapmem.storage.crash;

import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Makes every kind of write, on so few rows that a crash image is cheap to check. Partitions still change from packed
 * to wide and back. Not thread-safe.
 */
final class SmallUpdates implements Source {
    private static final int PARTITIONS = 5;
    private static final int ROWS = 16;

    /** A value of this size does not fit in one block, so its leaf is a chain of blocks. */
    private static final int CHAINED_BYTES = 4200;

    private final Random random;
    private final FakeClock clock;
    private TableMetadata table;
    private int statements;

    SmallUpdates(Random random, FakeClock clock) {
        this.random = random;
        this.clock = clock;
        this.table = RandomRows.newTable()
                .id(TableId.fromUUID(new UUID(random.nextLong(), random.nextLong())))
                .addClusteringColumn("ck", Int32Type.instance)
                .addStaticColumn("s", BytesType.instance)
                .addRegularColumn("v", BytesType.instance)
                .build();
    }

    /** Returns a source whose table has no static column. Only {@link #rows} may be used. */
    static SmallUpdates flat(Random random, FakeClock clock) {
        SmallUpdates updates = new SmallUpdates(random, clock);
        updates.table = updates.table
                .unbuild()
                .removeRegularOrStaticColumn(updates.table.staticColumns().getSimple(0).name)
                .addRegularColumn("w", BytesType.instance)
                .build();
        return updates;
    }

    @Override
    public TableMetadata table() {
        return table;
    }

    @Override
    public PartitionUpdate update() {
        PartitionUpdate.Builder update = begin(random.nextInt(1 + random.nextInt(PARTITIONS)));
        int row = random.nextInt(ROWS);
        switch (random.nextInt(14)) {
            case 0 -> update.addPartitionDeletion(deletion());
            case 1, 2 -> update.add(new RangeTombstone(PlainTable.slice(row, row + random.nextInt(ROWS)), deletion()));
            case 3 ->
                update.add(BTreeRow.emptyDeletedRow(table.comparator.make(row), Row.Deletion.regular(deletion())));
            case 4 ->
                update.add(BTreeRow.singleCellRow(
                        Clustering.STATIC_CLUSTERING, cell(table.staticColumns().getSimple(0), 30)));
            case 5 -> update.add(row(row, CHAINED_BYTES));
            case 6 -> IntStream.range(row, row + 5).forEach(next -> update.add(row(next, 1700)));
            case 7 -> IntStream.range(row, row + 3).forEach(next -> update.add(row(next, 20)));
            default -> update.add(row(row, random.nextInt(300)));
        }
        return update.build();
    }

    /** Overwrites the first rows of the first partition. */
    PartitionUpdate rows(int count, int valueBytes) {
        PartitionUpdate.Builder update = begin(0);
        IntStream.range(0, count).forEach(row -> update.add(row(row, valueBytes)));
        return update.build();
    }

    PartitionUpdate deleteRows(int first, int last) {
        PartitionUpdate.Builder update = begin(0);
        update.add(new RangeTombstone(PlainTable.slice(first, last), deletion()));
        return update.build();
    }

    @Override
    public void alter() {
        statements++;
        TableMetadata.Builder next = table.unbuild();
        if (table.regularColumns().size() > 1 && random.nextBoolean()) {
            ColumnMetadata column = anyColumn();
            next.removeRegularOrStaticColumn(column.name).recordColumnDrop(column, timestamp());
        } else {
            next.addRegularColumn("c" + statements, BytesType.instance);
        }
        table = next.build();
    }

    private PartitionUpdate.Builder begin(int partition) {
        statements++;
        return new PartitionUpdate.Builder(table, PlainTable.key(partition), table.regularAndStaticColumns(), 4);
    }

    private Row row(int row, int valueBytes) {
        return BTreeRow.singleCellRow(table.comparator.make(row), cell(anyColumn(), valueBytes));
    }

    private ColumnMetadata anyColumn() {
        return table.regularColumns()
                .getSimple(random.nextInt(table.regularColumns().size()));
    }

    private Cell<?> cell(ColumnMetadata column, int valueBytes) {
        byte[] value = new byte[valueBytes];
        random.nextBytes(value);
        return random.nextInt(4) == 0
                ? BufferCell.expiring(
                        column, timestamp(), 1 + random.nextInt(30), clock.nowSecond(), ByteBuffer.wrap(value))
                : BufferCell.live(column, timestamp(), ByteBuffer.wrap(value));
    }

    private DeletionTime deletion() {
        return DeletionTime.build(timestamp(), clock.nowSecond());
    }

    private long timestamp() {
        return TimeUnit.SECONDS.toMicros(clock.nowSecond()) + statements;
    }
}
