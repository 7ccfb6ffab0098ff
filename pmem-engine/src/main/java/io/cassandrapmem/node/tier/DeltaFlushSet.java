package io.cassandrapmem.node.tier;

import com.google.common.collect.AbstractIterator;
import com.google.common.collect.Iterators;
import com.google.common.collect.PeekingIterator;
import com.google.common.collect.Streams;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.LongSummaryStatistics;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.rows.EncodingStats;
import org.jspecify.annotations.Nullable;

/** The partitions of a switched-out delta in one range of keys, for Cassandra's flush. Immutable. */
final class DeltaFlushSet implements Memtable.FlushablePartitionSet<Partition> {
    private final Generation generation;
    private final Memtable.FlushablePartitionSet<?> overflow;
    private final KeyRange range;
    private final long partitionCount;
    private final long keyBytes;

    /** @param overflow the range's partitions in Cassandra's memory, of which there are usually none */
    DeltaFlushSet(Generation generation, Memtable.FlushablePartitionSet<?> overflow) {
        this.generation = generation;
        this.overflow = overflow;
        this.range = new KeyRange(overflow.from(), true, overflow.to(), false);
        LongSummaryStatistics keys = Streams.stream(generation.scanKeys(range))
                .mapToLong(partition -> partition.partitionKey().getKeyLength())
                .summaryStatistics();
        this.partitionCount = keys.getCount() + overflow.partitionCount();
        this.keyBytes = keys.getSum() + overflow.partitionKeysSize();
    }

    @Override
    public Iterator<Partition> iterator() {
        PeekingIterator<Partition> all = Iterators.peekingIterator(Iterators.mergeSorted(
                List.<Iterator<? extends Partition>>of(generation.scan(range), overflow.iterator()),
                Comparator.<Partition, DecoratedKey>comparing(Partition::partitionKey)));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable Partition computeNext() {
                if (!all.hasNext()) {
                    return endOfData();
                }
                Partition next = all.next();
                return all.hasNext() && all.peek().partitionKey().equals(next.partitionKey())
                        ? new MergedPartition(next, all.next())
                        : next;
            }
        };
    }

    @Override
    public Memtable memtable() {
        return overflow.memtable();
    }

    @Override
    public PartitionPosition from() {
        return overflow.from();
    }

    @Override
    public PartitionPosition to() {
        return overflow.to();
    }

    @Override
    public CommitLogPosition commitLogLowerBound() {
        return overflow.commitLogLowerBound();
    }

    @Override
    public CommitLogPosition commitLogUpperBound() {
        return overflow.commitLogUpperBound();
    }

    @Override
    public RegularAndStaticColumns columns() {
        return StoredPartition.columnsOf(metadata());
    }

    @Override
    public EncodingStats encodingStats() {
        return generation.stats().mergeWith(overflow.encodingStats());
    }

    @Override
    public long partitionCount() {
        return partitionCount;
    }

    @Override
    public long partitionKeysSize() {
        return keyBytes;
    }

    @Override
    public long dataSize() {
        return generation.rawBytes() + overflow.dataSize();
    }
}
