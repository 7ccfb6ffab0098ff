package io.cassandrapmem.storage.model;

import com.google.common.collect.Lists;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.format.RandomValues;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.NavigableSet;
import java.util.Random;
import java.util.TreeSet;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.context.CounterContext;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CounterColumnType;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.CounterId;

/**
 * A random table, with updates, schema changes and queries for it. The output depends only on the {@link Random} and
 * the clock. Not thread-safe.
 *
 * <p>Keys come from small pools and timestamps from the last few seconds, so both often collide. The updates avoid the
 * cases in which stock Cassandra itself answers differently before and after a flush or a compaction:
 *
 * <ul>
 *   <li>No two clustering values compare as equal while having different bytes.
 *   <li>A counter's context is a function of its timestamp, and no counter cell is deleted on its own.
 *   <li>A write's timestamp lags the clock by less than the shortest TTL, and by less than the grace period.
 *   <li>Tombstones with the same timestamp have the same local deletion time, unless {@link #skewDeletionTimes} is
 *       called.
 * </ul>
 */
public final class RandomUpdates {
    private static final int MAX_LATE_SECONDS = 4;
    private static final List<Integer> TTLS = List.of(MAX_LATE_SECONDS + 1, 15, 60);
    private static final long MICROS = 1_000_000;

    private final Random random;
    private final RandomRows rows;
    private final RandomValues values;
    private final FakeClock clock;
    private final List<DecoratedKey> keys;
    private final List<List<ByteBuffer>> clusteringValues;
    private final boolean isFlat;
    private TableMetadata table;
    private boolean skewed;

    public RandomUpdates(Random random, FakeClock clock, int partitions) {
        this(random, clock, partitions, false);
    }

    /** @param isFlat true for a table with only simple regular columns, and updates without range tombstones */
    public RandomUpdates(Random random, FakeClock clock, int partitions, boolean isFlat) {
        this.isFlat = isFlat;
        this.random = random;
        this.rows = new RandomRows(random);
        this.values = rows.values();
        this.clock = clock;
        this.table = (isFlat ? flatTable() : values.oneIn(3) ? tableForManyRows() : rows.table())
                .unbuild()
                .id(TableId.fromUUID(new UUID(random.nextLong(), random.nextLong())))
                .build();
        this.keys = Stream.generate(() -> rows.partitionKey(table))
                .distinct()
                .limit(partitions)
                .toList();
        int poolSize = table.comparator.size() == 1 ? 1500 : 50;
        this.clusteringValues = table.comparator.subtypes().stream()
                .map(type -> pool(type, poolSize))
                .toList();
    }

    public TableMetadata table() {
        return table;
    }

    public List<DecoratedKey> keys() {
        return keys;
    }

    /**
     * Gives each later tombstone the current second as its local deletion time, whatever its timestamp. Stock Cassandra
     * breaks ties between such tombstones by their order of arrival.
     */
    public void skewDeletionTimes() {
        skewed = true;
    }

    /** Returns a random key. The first keys of the pool are the most likely, so that their partitions become wide. */
    public DecoratedKey key() {
        return keys.get(random.nextInt(1 + random.nextInt(keys.size())));
    }

    public PartitionUpdate update() {
        PartitionUpdate.Builder update = new PartitionUpdate.Builder(table, key(), table.regularAndStaticColumns(), 4);
        if (values.oneIn(30)) {
            update.addPartitionDeletion(deletion());
        }
        if (!isFlat && table.comparator.size() > 0 && values.oneIn(4)) {
            boolean many = values.oneIn(12);
            for (int left = many ? 400 : 1 + random.nextInt(2); left > 0; left--) {
                update.add(new RangeTombstone(many ? Slice.make(clustering()) : slice(), deletion()));
            }
        }
        if (table.hasStaticColumns() && values.oneIn(4)) {
            update.add(row(Clustering.STATIC_CLUSTERING));
        }
        for (int left = rowCount(); left > 0; left--) {
            update.add(row(clustering()));
        }
        return update.build();
    }

    /** Drops a column, adds a dropped one again, or adds a new one. */
    public void alter() {
        TableMetadata.Builder next = table.unbuild();
        List<ColumnMetadata> gone = table.droppedColumns.values().stream()
                .map(dropped -> dropped.column)
                .filter(column -> table.getColumn(column.name) == null)
                .sorted()
                .toList();
        if (!gone.isEmpty() && random.nextBoolean()) {
            next.addColumn(values.pick(gone));
        } else if (table.regularColumns().size() > 1 && !values.oneIn(3)) {
            ColumnMetadata column = values.pick(Lists.newArrayList(table.regularAndStaticColumns()));
            // The drop time is one second ago. So it never precedes the time of an earlier drop, but some existing
            // cells may be newer than it.
            long droppedTime = (clock.nowSecond() - 1) * MICROS;
            next.removeRegularOrStaticColumn(column.name).recordColumnDrop(column, droppedTime);
        } else {
            next.addRegularColumn(
                    values.pick(List.of("a", "z")) + "_" + Long.toHexString(random.nextLong()),
                    table.isCounter() ? CounterColumnType.instance : isFlat ? values.keyType() : values.columnType());
        }
        table = next.build();
    }

    public ColumnFilter columnFilter() {
        return rows.columnFilter(table);
    }

    /** Returns slices that select the whole partition, nothing, or up to three random ranges. */
    public Slices slices() {
        if (table.comparator.size() == 0 || values.oneIn(6)) {
            return values.oneIn(4) ? Slices.NONE : Slices.ALL;
        }
        Slices.Builder slices = new Slices.Builder(table.comparator);
        for (int left = 1 + random.nextInt(3); left > 0; left--) {
            slices.add(slice());
        }
        return slices.build();
    }

    /** Returns random clusterings for a names filter, sorted in the order of the query. */
    public NavigableSet<Clustering<?>> names(boolean reversed) {
        NavigableSet<Clustering<?>> names = new TreeSet<>(table.comparator);
        for (int left = random.nextInt(20); left > 0; left--) {
            names.add(clustering());
        }
        return reversed ? names.descendingSet() : names;
    }

    /** Returns a partition's key, the bound before or after that key's token, or the minimum bound. */
    public PartitionPosition position() {
        DecoratedKey key = values.oneIn(4) ? rows.partitionKey(table) : values.pick(keys);
        return switch (random.nextInt(5)) {
            case 0 -> table.partitioner.getMinimumToken().minKeyBound();
            case 1 -> key.getToken().minKeyBound();
            case 2 -> key.getToken().maxKeyBound();
            default -> key;
        };
    }

    /**
     * Returns a table whose partitions can have many rows. A random table often cannot, because many key types have few
     * distinct values.
     */
    private TableMetadata tableForManyRows() {
        return RandomRows.newTable()
                .addClusteringColumn("ck0", values.maybeReversed(LongType.instance))
                .addClusteringColumn("ck1", values.maybeReversed(BytesType.instance))
                .addStaticColumn("s", values.columnType())
                .addRegularColumn("v", BytesType.instance)
                .addRegularColumn("tags", SetType.getInstance(BooleanType.instance, true))
                .build();
    }

    private TableMetadata flatTable() {
        TableMetadata.Builder flat = RandomRows.newTable();
        for (int i = random.nextInt(3); i > 0; i--) {
            flat.addClusteringColumn("ck" + i, values.maybeReversed(values.keyType()));
        }
        for (int i = 1 + random.nextInt(values.oneIn(5) ? 20 : 5); i > 0; i--) {
            flat.addRegularColumn("v" + i, values.keyType());
        }
        return flat.build();
    }

    private List<ByteBuffer> pool(AbstractType<?> type, int size) {
        TreeSet<ByteBuffer> distinct = new TreeSet<>(type);
        Stream.generate(() -> values.value(type)).limit(size).forEach(distinct::add);
        return List.copyOf(distinct);
    }

    private int rowCount() {
        if (table.comparator.size() == 0 || !values.oneIn(12)) {
            return random.nextInt(4);
        }
        return (values.oneIn(6) ? 4500 : 600)
                / Math.max(3, table.regularColumns().size());
    }

    private Clustering<?> clustering() {
        return table.comparator.size() == 0 ? Clustering.EMPTY : Clustering.make(prefix(table.comparator.size()));
    }

    private Slice slice() {
        while (true) {
            Slice slice = Slice.make(bound(true), bound(false));
            if (table.comparator.compare(slice.start(), slice.end()) < 0) {
                return slice;
            }
        }
    }

    private ClusteringBound<?> bound(boolean isStart) {
        int size = values.oneIn(8) ? 0 : 1 + random.nextInt(table.comparator.size());
        return new BufferClusteringBound(
                ClusteringBound.boundKind(isStart, size == 0 || random.nextBoolean()), prefix(size));
    }

    private ByteBuffer[] prefix(int size) {
        return clusteringValues.stream().limit(size).map(values::pick).toArray(ByteBuffer[]::new);
    }

    /** Returns a random row whose timestamps and deletion times are taken from the clock. */
    private Row row(Clustering<?> clustering) {
        Row shape = rows.row(table, clustering);
        LivenessInfo written = liveness();
        Row.Builder row = BTreeRow.unsortedBuilder();
        row.newRow(clustering);
        if (!shape.primaryKeyLivenessInfo().isEmpty() && !table.isCounter()) {
            row.addPrimaryKeyLivenessInfo(written);
        }
        if (!shape.deletion().isLive()) {
            row.addRowDeletion(Row.Deletion.regular(deletion()));
        }
        for (ColumnData data : shape) {
            if (data instanceof ComplexColumnData complex
                    && !complex.complexDeletion().isLive()) {
                row.addComplexDeletion(data.column(), deletion());
            }
        }
        for (Cell<?> cell : shape.cells()) {
            row.addCell(restamped(cell, values.oneIn(5) ? liveness() : written));
        }
        return row.build();
    }

    private Cell<?> restamped(Cell<?> cell, LivenessInfo written) {
        long timestamp = written.timestamp();
        if (table.isCounter()) {
            CounterId owner = CounterId.wrap(ByteBuffer.allocate(CounterId.LENGTH));
            return BufferCell.live(
                    cell.column(), timestamp, CounterContext.instance().createGlobal(owner, timestamp, timestamp % 97));
        }
        return cell.isTombstone()
                ? BufferCell.tombstone(cell.column(), timestamp, deletionSecond(timestamp), cell.path())
                : new BufferCell(
                        cell.column(),
                        timestamp,
                        written.ttl(),
                        written.localExpirationTime(),
                        cell.buffer(),
                        cell.path());
    }

    private LivenessInfo liveness() {
        long timestamp = timestamp();
        int ttl = values.oneIn(4) ? values.pick(TTLS) : LivenessInfo.NO_TTL;
        return LivenessInfo.withExpirationTime(timestamp, ttl, timestamp / MICROS + ttl);
    }

    private DeletionTime deletion() {
        long timestamp = timestamp();
        return DeletionTime.build(timestamp, deletionSecond(timestamp));
    }

    private long deletionSecond(long timestamp) {
        return skewed ? clock.nowSecond() : timestamp / MICROS;
    }

    private long timestamp() {
        return (clock.nowSecond() - random.nextInt(MAX_LATE_SECONDS + 1)) * MICROS + random.nextInt(2);
    }
}
