package io.cassandrapmem.memtable;

import com.google.common.collect.Iterators;
import io.cassandrapmem.partition.KeyRange;
import io.cassandrapmem.partition.StoredPartition;
import java.util.Iterator;
import java.util.concurrent.atomic.LongAdder;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.rows.EncodingStats;
import org.jspecify.annotations.Nullable;

/** The partitions of a switched-out memtable that go to one SSTable. Its sizes are the whole generation's: they only size the writer. */
final class Spill implements Memtable.FlushablePartitionSet<Partition> {
    private static final int TYPICAL_KEY_BYTES = 16;

    private final HeapMemtable memtable;
    private final LongAdder progress;
    private final @Nullable PartitionPosition from;
    private final @Nullable PartitionPosition to;

    Spill(HeapMemtable memtable, @Nullable PartitionPosition from, @Nullable PartitionPosition to, LongAdder progress) {
        this.progress = progress;
        this.memtable = memtable;
        this.from = from;
        this.to = to;
    }

    @Override
    public Iterator<Partition> iterator() {
        Iterator<? extends Partition> partitions = memtable.isSalvaging()
                ? Salvaged.of(memtable.generation(), from, to)
                : memtable.generation().scan(new KeyRange(from, true, to, false));
        return Iterators.transform(partitions, partition -> {
            progress.increment();
            return partition;
        });
    }

    @Override
    public Memtable memtable() {
        return memtable;
    }

    @Override
    public @Nullable PartitionPosition from() {
        return from;
    }

    @Override
    public @Nullable PartitionPosition to() {
        return to;
    }

    @Override
    public CommitLogPosition commitLogLowerBound() {
        return memtable.getCommitLogLowerBound();
    }

    @Override
    public CommitLogPosition commitLogUpperBound() {
        return memtable.getFinalCommitLogUpperBound();
    }

    @Override
    public RegularAndStaticColumns columns() {
        return StoredPartition.columnsOf(memtable.metadata());
    }

    @Override
    public EncodingStats encodingStats() {
        return memtable.generation().stats();
    }

    @Override
    public long partitionCount() {
        return memtable.partitionCount();
    }

    @Override
    public long partitionKeysSize() {
        return partitionCount() * TYPICAL_KEY_BYTES;
    }

    @Override
    public long dataSize() {
        return memtable.getLiveDataSize();
    }
}
