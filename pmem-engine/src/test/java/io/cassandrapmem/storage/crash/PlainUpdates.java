package io.cassandrapmem.storage.crash;

import static io.cassandrapmem.storage.model.PlainTable.METADATA;

import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.schema.TableMetadata;

/** Updates of chosen rows of the {@link PlainTable}, each with a later timestamp than the last. */
final class PlainUpdates implements Source {
    private final FakeClock clock;
    private long timestamp;

    PlainUpdates(FakeClock clock) {
        this.clock = clock;
    }

    PartitionUpdate insert(int partition, IntStream rows, Random random, int valueBytes) {
        return insert(partition, rows, () -> {
            byte[] value = new byte[valueBytes];
            random.nextBytes(value);
            return ByteBuffer.wrap(value);
        });
    }

    PartitionUpdate insert(int partition, IntStream rows, Supplier<ByteBuffer> values) {
        PartitionUpdate.Builder update = begin(partition);
        rows.forEach(row -> update.add(BTreeRow.singleCellRow(
                METADATA.comparator.make(row),
                BufferCell.live(METADATA.regularColumns().getSimple(0), timestamp, values.get()))));
        return update.build();
    }

    PartitionUpdate delete(int partition, int first, int last) {
        PartitionUpdate.Builder update = begin(partition);
        update.add(new RangeTombstone(PlainTable.slice(first, last), DeletionTime.build(timestamp, clock.nowSecond())));
        return update.build();
    }

    private PartitionUpdate.Builder begin(int partition) {
        timestamp++;
        return new PartitionUpdate.Builder(METADATA, PlainTable.key(partition), METADATA.regularAndStaticColumns(), 4);
    }

    @Override
    public TableMetadata table() {
        return METADATA;
    }

    @Override
    public PartitionUpdate update() {
        throw new UnsupportedOperationException("A scenario chooses these updates itself");
    }

    @Override
    public void alter() {
        throw new UnsupportedOperationException("The plain table has one schema");
    }
}
