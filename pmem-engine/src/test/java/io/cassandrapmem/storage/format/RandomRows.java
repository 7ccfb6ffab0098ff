package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.Digest;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.context.CounterContext;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CollectionType;
import org.apache.cassandra.db.marshal.CounterColumnType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.rows.ArrayCell;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.CellPath;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.apache.cassandra.utils.CounterId;

/**
 * Makes random tables, and keys, rows, deletions and filters for them. The output depends only on the {@link Random}.
 *
 * <p>Most timestamps are just after {@link #TIMESTAMP}, so they often collide, and most deletion times are just after
 * {@link #NOW_SECONDS}. The others are mostly extreme values.
 */
public final class RandomRows {
    public static final long NOW_SECONDS = 1_800_000_000L;
    public static final long TIMESTAMP = NOW_SECONDS * 1_000_000;

    static {
        initializeCassandra();
    }

    private final Random random;
    private final RandomValues values;

    public RandomRows(Random random) {
        this.random = random;
        this.values = new RandomValues(random);
    }

    /** Makes Cassandra's schema and row classes usable without a node. */
    public static void initializeCassandra() {
        DatabaseDescriptor.clientInitialization(false);
    }

    /** Returns a builder of the table {@code ks.t}, which so far has only the partition key {@code pk blob}. */
    public static TableMetadata.Builder newTable() {
        return TableMetadata.builder("ks", "t")
                .partitioner(Murmur3Partitioner.instance)
                .addPartitionKeyColumn("pk", BytesType.instance);
    }

    /** Returns the row's digest, which replicas compare during a read. */
    public static byte[] digest(Row row) {
        Digest digest = Digest.forReadResponse();
        row.digest(digest);
        return digest.digest();
    }

    public RandomValues values() {
        return values;
    }

    /**
     * Returns a table with up to three clustering columns. Some tables have counters, and some have more columns than
     * one BTree node holds.
     */
    public TableMetadata table() {
        boolean isCounter = values.oneIn(10);
        TableMetadata.Builder table = newTable().isCounter(isCounter);
        int clusteringColumns = random.nextInt(4);
        for (int i = 0; i < clusteringColumns; i++) {
            table.addClusteringColumn("ck" + i, values.maybeReversed(values.keyType()));
        }
        for (int i = random.nextInt(values.oneIn(10) ? 80 : 10); i >= 0; i--) {
            String name = values.pick(List.of("a", "m", "a_long_common_prefix", "\u00fc")) + i;
            AbstractType<?> type = isCounter ? CounterColumnType.instance : values.columnType();
            if (clusteringColumns > 0 && values.oneIn(4)) {
                table.addStaticColumn(name, type);
            } else {
                table.addRegularColumn(name, type);
            }
        }
        return table.build();
    }

    public DecoratedKey partitionKey(TableMetadata table) {
        return table.partitioner.decorateKey(values.nonEmptyValue(table.partitionKeyType));
    }

    public Clustering<?> clustering(TableMetadata table) {
        int size = table.comparator.size();
        return size == 0 ? Clustering.EMPTY : Clustering.make(clusteringValues(table, size));
    }

    public ClusteringBound<?> bound(TableMetadata table, boolean isStart) {
        ByteBuffer[] prefix = clusteringValues(table, random.nextInt(table.comparator.size() + 1));
        boolean isInclusive = prefix.length == 0 || random.nextBoolean();
        return new BufferClusteringBound(ClusteringBound.boundKind(isStart, isInclusive), prefix);
    }

    /** A slice whose start is before its end. */
    public Slice slice(TableMetadata table) {
        while (true) {
            Slice slice = Slice.make(bound(table, true), bound(table, false));
            if (table.comparator.compare(slice.start(), slice.end()) < 0) {
                return slice;
            }
        }
    }

    public RangeTombstone rangeTombstone(TableMetadata table) {
        return new RangeTombstone(slice(table), deletion());
    }

    /** A regular row, or now and then a static one. It may be empty. */
    public Row anyRow(TableMetadata table) {
        return row(
                table, table.hasStaticColumns() && values.oneIn(4) ? Clustering.STATIC_CLUSTERING : clustering(table));
    }

    /** A row, which may be empty. It is static if the clustering is {@link Clustering#STATIC_CLUSTERING}. */
    public Row row(TableMetadata table, Clustering<?> clustering) {
        boolean isStatic = clustering == Clustering.STATIC_CLUSTERING;
        Row.Builder row = BTreeRow.unsortedBuilder();
        row.newRow(clustering);
        LivenessInfo written = liveness();
        if (!isStatic && !values.oneIn(3)) {
            row.addPrimaryKeyLivenessInfo(values.oneIn(10) ? expiredLiveness() : written);
        }
        if (!isStatic && values.oneIn(5)) {
            row.addRowDeletion(new Row.Deletion(deletion(), values.oneIn(3)));
        }
        // The row resembles either one INSERT, whose cells share a timestamp, or the result of many writes.
        int oddsOfDiffering = values.oneIn(2) ? 50 : 3;
        for (ColumnMetadata column : table.regularAndStaticColumns().columns(isStatic)) {
            if (values.oneIn(oddsOfDiffering)) {
                continue;
            }
            if (column.isComplex() && values.oneIn(2)) {
                row.addComplexDeletion(column, deletion());
            }
            for (CellPath path : paths(column)) {
                row.addCell(cell(column, path, values.oneIn(oddsOfDiffering) ? liveness() : written, oddsOfDiffering));
            }
        }
        return row.build();
    }

    /** A filter of any kind that a SELECT, a counter update or an index makes. */
    public ColumnFilter columnFilter(TableMetadata table) {
        if (values.oneIn(5)) {
            return ColumnFilter.all(table);
        }
        ColumnFilter.Builder filter = random.nextBoolean()
                ? ColumnFilter.selectionBuilder()
                : ColumnFilter.allRegularColumnsBuilder(table, random.nextBoolean());
        for (ColumnMetadata column : table.regularAndStaticColumns()) {
            boolean hasKeys = column.type instanceof SetType || column.type instanceof MapType;
            if (column.isComplex() && hasKeys && values.oneIn(2)) {
                filter.select(column, path(column));
            } else if (random.nextBoolean()) {
                filter.add(column);
            }
        }
        return filter.build();
    }

    public DeletionTime deletion() {
        return DeletionTime.build(timestamp(), deletionSeconds());
    }

    public long timestamp() {
        return values.oneIn(12)
                ? values.pick(List.of(Long.MIN_VALUE + 1, -1L, 0L, Long.MAX_VALUE, random.nextLong() | 1))
                : TIMESTAMP + random.nextInt(10);
    }

    private long deletionSeconds() {
        return values.oneIn(8)
                ? values.pick(List.of(0L, 1L << 31, Cell.MAX_DELETION_TIME, Cell.INVALID_DELETION_TIME))
                : NOW_SECONDS + random.nextInt(10);
    }

    private LivenessInfo liveness() {
        int ttl = values.oneIn(4) ? values.pick(List.of(1, 86_400, 630_720_000)) : LivenessInfo.NO_TTL;
        return LivenessInfo.withExpirationTime(timestamp(), ttl, deletionSeconds());
    }

    private LivenessInfo expiredLiveness() {
        return LivenessInfo.withExpirationTime(timestamp(), LivenessInfo.EXPIRED_LIVENESS_TTL, deletionSeconds());
    }

    private ByteBuffer[] clusteringValues(TableMetadata table, int size) {
        return IntStream.range(0, size)
                .mapToObj(i -> values.oneIn(15) ? null : values.value(table.comparator.subtype(i)))
                .toArray(ByteBuffer[]::new);
    }

    private Iterable<CellPath> paths(ColumnMetadata column) {
        if (column.isSimple()) {
            return Collections.singleton(null);
        }
        TreeSet<CellPath> paths = new TreeSet<>(column.cellPathComparator());
        for (int i = random.nextInt(values.oneIn(15) ? 80 : 4); i > 0; i--) {
            paths.add(path(column));
        }
        return paths;
    }

    private CellPath path(ColumnMetadata column) {
        if (column.type instanceof UserType type) {
            return type.cellPathForField(values.pick(type.fieldNames()));
        }
        return CellPath.create(values.value(((CollectionType<?>) column.type).nameComparator()));
    }

    private Cell<?> cell(ColumnMetadata column, CellPath path, LivenessInfo written, int oddsOfTombstone) {
        long timestamp = written.timestamp();
        if (values.oneIn(oddsOfTombstone + 2)) {
            return BufferCell.tombstone(column, timestamp, deletionSeconds(), path);
        }
        if (column.isCounterColumn()) {
            CounterId owner =
                    CounterId.wrap(ByteBuffer.allocate(CounterId.LENGTH).put(0, (byte) random.nextInt(3)));
            // Two counts under one owner and clock would be corruption to Cassandra.
            int clock = 1 + random.nextInt(9);
            ByteBuffer context = CounterContext.instance().createGlobal(owner, clock, 10L * clock);
            return BufferCell.live(column, timestamp, context);
        }
        ByteBuffer value = cellValue(column, path);
        long expiresAt = written.localExpirationTime();
        return random.nextBoolean()
                ? new BufferCell(column, timestamp, written.ttl(), expiresAt, value, path)
                : new ArrayCell(column, timestamp, written.ttl(), expiresAt, ByteBufferUtil.getArray(value), path);
    }

    private ByteBuffer cellValue(ColumnMetadata column, CellPath path) {
        if (column.isSimple()) {
            return values.value(column.type);
        }
        if (column.type instanceof UserType type) {
            return values.value(type.fieldType(ByteBufferUtil.toShort(path.get(0))));
        }
        return column.type instanceof SetType
                ? ByteBufferUtil.EMPTY_BYTE_BUFFER
                : values.value(((CollectionType<?>) column.type).valueComparator());
    }
}
