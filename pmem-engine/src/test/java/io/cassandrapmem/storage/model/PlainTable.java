package io.cassandrapmem.storage.model;

import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * The table {@code (pk blob, ck int, v blob)}, with methods that run simple statements on one generation of it. Each
 * write has the previous write's timestamp plus one. Writes are not thread-safe.
 */
public final class PlainTable {
    public static final TableMetadata METADATA = RandomRows.newTable()
            .addClusteringColumn("ck", Int32Type.instance)
            .addRegularColumn("v", BytesType.instance)
            .build();

    private static final ColumnMetadata VALUE = METADATA.regularColumns().getSimple(0);

    private final Generation generation;
    private final FakeClock clock;
    private long timestamp;
    private boolean triesShortPath;

    public PlainTable(Store store, FakeClock clock) {
        this(store.newGeneration(() -> METADATA), clock);
    }

    public PlainTable(Generation generation, FakeClock clock) {
        this.generation = generation;
        this.clock = clock;
    }

    public static DecoratedKey key(int partition) {
        return METADATA.partitioner.decorateKey(ByteBufferUtil.bytes(partition));
    }

    /** Returns the slice from {@code first} to {@code last}, both inclusive. */
    public static Slice slice(int first, int last) {
        return Slice.make(METADATA.comparator.make(first), METADATA.comparator.make(last));
    }

    /** Calls {@code write} with 0, 1, 2 and so on until the heap is full, and returns how many writes succeeded. */
    public static int untilFull(IntConsumer write) {
        for (int count = 0; ; count++) {
            try {
                write.accept(count);
            } catch (HeapFullException e) {
                return count;
            }
        }
    }

    public Generation generation() {
        return generation;
    }

    /** Makes later writes try {@link Generation#tryPut} first. */
    public PlainTable onShortPath() {
        triesShortPath = true;
        return this;
    }

    /** Sets the timestamp of the next write. Later writes count up from it. */
    public PlainTable usingTimestamp(long next) {
        timestamp = next - 1;
        return this;
    }

    public void insert(int partition, IntStream rows) {
        insert(partition, rows, ByteBuffer.allocate(40), Cell.NO_TTL);
    }

    public void insert(int partition, IntStream rows, ByteBuffer value, int ttl) {
        write(
                partition,
                update -> rows.forEach(row -> update.add(BTreeRow.singleCellRow(
                        METADATA.comparator.make(row),
                        ttl == Cell.NO_TTL
                                ? BufferCell.live(VALUE, timestamp, value)
                                : BufferCell.expiring(VALUE, timestamp, ttl, clock.nowSecond(), value)))));
    }

    public void deleteRanges(int partition, Stream<Slice> slices) {
        write(partition, update -> slices.forEach(slice -> update.add(new RangeTombstone(slice, deletion()))));
    }

    public void deleteRange(int partition, int first, int last) {
        deleteRanges(partition, Stream.of(slice(first, last)));
    }

    public void deletePartition(int partition) {
        write(partition, update -> update.addPartitionDeletion(deletion()));
    }

    public UnfilteredRowIterator read(int partition, Slice slice, boolean reversed) {
        return generation.read(
                key(partition),
                new ReadSelection(Slices.with(METADATA.comparator, slice), ColumnFilter.all(METADATA), reversed));
    }

    /** Returns the value of each live row in the slice, by its clustering. */
    public Map<Integer, ByteBuffer> select(int partition, Slice slice, boolean reversed) {
        UnfilteredRowIterator rows = read(partition, slice, reversed);
        return rows == null ? Map.of() : values(rows);
    }

    public Map<Integer, ByteBuffer> select(int partition) {
        return select(partition, Slice.ALL, false);
    }

    /** Returns the value of each live row, by its clustering, and closes the iterator. */
    public Map<Integer, ByteBuffer> values(UnfilteredRowIterator rows) {
        Map<Integer, ByteBuffer> values = new LinkedHashMap<>();
        try (RowIterator live = UnfilteredRowIterators.filter(rows, clock.nowSecond())) {
            live.forEachRemaining(row -> values.put(
                    ByteBufferUtil.toInt(row.clustering().bufferAt(0)),
                    row.getCell(VALUE).buffer()));
        }
        return values;
    }

    private DeletionTime deletion() {
        return DeletionTime.build(timestamp, clock.nowSecond());
    }

    private void write(int partition, Consumer<PartitionUpdate.Builder> statement) {
        timestamp++;
        PartitionUpdate.Builder update =
                new PartitionUpdate.Builder(METADATA, key(partition), METADATA.regularAndStaticColumns(), 4);
        statement.accept(update);
        PartitionUpdate built = update.build();
        if (!triesShortPath || !generation.tryPut(built)) {
            generation.put(built);
        }
    }
}
