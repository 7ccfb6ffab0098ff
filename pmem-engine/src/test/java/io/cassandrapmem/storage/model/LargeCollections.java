package io.cassandrapmem.storage.model;

import io.cassandrapmem.storage.format.RandomRows;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.CellPath;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Updates of one partition whose rows have large maps. Row {@link #STATIC_ROW} is the static row. Timestamps are the
 * clock's current second, so they often tie. Not thread-safe.
 */
public final class LargeCollections {
    public static final int STATIC_ROW = -1;
    public static final int ROWS = 2;
    public static final DecoratedKey KEY = PlainTable.key(0);
    /** With this many elements, a row is large enough to have deltas. */
    public static final int ELEMENTS = 200;

    private static final int VALUE_BYTES = 100;

    public final TableMetadata table;

    private final Random random;
    private final FakeClock clock;

    public LargeCollections(Random random, FakeClock clock) {
        this.random = random;
        this.clock = clock;
        MapType<?, ?> map = MapType.getInstance(Int32Type.instance, BytesType.instance, true);
        this.table = RandomRows.newTable()
                .id(TableId.fromUUID(new UUID(random.nextLong(), random.nextLong())))
                .addClusteringColumn("ck", Int32Type.instance)
                .addStaticColumn("static_map", map)
                .addRegularColumn("map", map)
                .addRegularColumn("v", BytesType.instance)
                .build();
    }

    /** Sets the elements from 0 up to {@code elements}. */
    public PartitionUpdate fill(int row, int elements) {
        return update(
                row,
                cells -> IntStream.range(0, elements).forEach(key -> cells.addCell(element(row, key, Cell.NO_TTL))));
    }

    public PartitionUpdate put(int row, int key, int ttl) {
        return update(row, cells -> cells.addCell(element(row, key, ttl)));
    }

    public PartitionUpdate remove(int row, int key) {
        return update(
                row,
                cells -> cells.addCell(BufferCell.tombstone(mapOf(row), timestamp(), clock.nowSecond(), path(key))));
    }

    public PartitionUpdate deleteMap(int row) {
        return update(row, cells -> cells.addComplexDeletion(mapOf(row), deletion()));
    }

    /** Returns mostly a change of one of a few elements, and now and then a larger change or a deletion of any kind. */
    public PartitionUpdate any() {
        int row = random.nextInt(STATIC_ROW, ROWS);
        int regularRow = Math.max(row, 0);
        int key = ELEMENTS - 4 + random.nextInt(8);
        return switch (random.nextInt(80)) {
            case 0 -> deleteMap(row);
            case 1 -> update(regularRow, cells -> cells.addRowDeletion(Row.Deletion.regular(deletion())));
            case 2 -> update(whole -> whole.add(new RangeTombstone(PlainTable.slice(row, regularRow), deletion())));
            case 3 -> update(whole -> whole.addPartitionDeletion(deletion()));
            case 4, 5, 6, 7, 8, 9, 10, 11 -> fill(row, ELEMENTS);
            case 12, 13, 14, 15 ->
                update(regularRow, cells -> {
                    cells.addPrimaryKeyLivenessInfo(LivenessInfo.create(timestamp(), clock.nowSecond()));
                    cells.addCell(BufferCell.live(table.regularColumns().getSimple(0), timestamp(), value()));
                    cells.addCell(element(regularRow, key, Cell.NO_TTL));
                });
            default -> random.nextInt(4) == 0 ? remove(row, key) : put(row, key, random.nextInt(3) * 5);
        };
    }

    private PartitionUpdate update(int row, Consumer<Row.Builder> cells) {
        Row.Builder builder = BTreeRow.unsortedBuilder();
        builder.newRow(row == STATIC_ROW ? Clustering.STATIC_CLUSTERING : table.comparator.make(row));
        cells.accept(builder);
        return update(whole -> whole.add(builder.build()));
    }

    private PartitionUpdate update(Consumer<PartitionUpdate.Builder> content) {
        PartitionUpdate.Builder update = new PartitionUpdate.Builder(table, KEY, table.regularAndStaticColumns(), 1);
        content.accept(update);
        return update.build();
    }

    private Cell<?> element(int row, int key, int ttl) {
        return ttl == Cell.NO_TTL
                ? BufferCell.live(mapOf(row), timestamp(), value(), path(key))
                : BufferCell.expiring(mapOf(row), timestamp(), ttl, clock.nowSecond(), value(), path(key));
    }

    public ColumnMetadata mapOf(int row) {
        return table.regularAndStaticColumns().columns(row == STATIC_ROW).getComplex(0);
    }

    public static CellPath path(int key) {
        return CellPath.create(ByteBufferUtil.bytes(key));
    }

    private ByteBuffer value() {
        byte[] value = new byte[VALUE_BYTES];
        random.nextBytes(value);
        return ByteBuffer.wrap(value);
    }

    private DeletionTime deletion() {
        return DeletionTime.build(timestamp(), clock.nowSecond());
    }

    private long timestamp() {
        return TimeUnit.SECONDS.toMicros(clock.nowSecond());
    }
}
