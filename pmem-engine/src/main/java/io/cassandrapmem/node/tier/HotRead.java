package io.cassandrapmem.node.tier;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.SmallPartition;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.rows.AbstractUnfilteredRowIterator;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.tracing.Tracing;
import org.jspecify.annotations.Nullable;

/**
 * One read of a partition from a hot copy. A large partition is read as the query consumes it, and can turn out to be
 * damaged part way. The read then goes on from the disk, after the last item that it has returned.
 *
 * <p>Not thread-safe: it belongs to one query.
 */
final class HotRead extends AbstractUnfilteredRowIterator {
    /** The partition that the short path has copied for the read that this thread is running. */
    private static final ThreadLocal<@Nullable Copied> COPIED = new ThreadLocal<>();

    private final HotCopy copy;
    private final Supplier<UnfilteredRowIterator> fromDisk;
    private UnfilteredRowIterator rows;
    private boolean isFromDisk;
    private @Nullable Unfiltered last;

    private HotRead(HotCopy copy, UnfilteredRowIterator rows, Supplier<UnfilteredRowIterator> fromDisk) {
        super(
                rows.metadata(),
                rows.partitionKey(),
                rows.partitionLevelDeletion(),
                rows.columns(),
                rows.staticRow(),
                rows.isReverseOrder(),
                rows.stats());
        this.copy = copy;
        this.rows = rows;
        this.fromDisk = fromDisk;
    }

    /** Answers a client's read of one partition and counts it. Returns null if the disk must answer. */
    static @Nullable UnfilteredRowIterator of(
            TieredTable table, SinglePartitionReadCommand command, ReadExecutionController controller) {
        DecoratedKey key = command.partitionKey();
        Copied copied = COPIED.get();
        boolean isCopied = copied != null && copied.copy.table.equals(table) && copied.key.equals(key);
        HotCopy copy = copied != null && isCopied ? copied.copy : table.copy();
        if (copy == null) {
            table.counts.misses.increment();
            return null;
        }
        UnfilteredRowIterator rows = copied != null && isCopied
                ? copied.partition.read(copy.generation(), key, selectionOf(command))
                : read(copy, command, controller);
        if (rows == null) {
            table.counts.misses.increment();
            copy.heap.admission.countMiss(copy, key);
            return null;
        }
        copy.recordRead(key);
        Tracing.trace("Read the partition from the hot copy");
        table.cfs.metric.updateSSTableIterated(0);
        table.cfs.metric.topReadPartitionFrequency.addSample(key.getKey(), 1);
        StorageHook.instance.reportRead(command.metadata().id, key);
        return rows;
    }

    /** Reads a partition without counting the read. Returns null if the disk must answer. */
    static @Nullable UnfilteredRowIterator read(
            HotCopy copy, SinglePartitionReadCommand command, ReadExecutionController controller) {
        UnfilteredRowIterator rows = copy.read(command.partitionKey(), selectionOf(command));
        return rows == null
                ? null
                : new HotRead(copy, rows, () -> command.queryMemtableAndDisk(copy.table.cfs, controller));
    }

    /**
     * Runs a read on an event loop, and makes it use a partition that has been copied already. A second lookup could
     * find the entry evicted, and would then read files on the loop.
     */
    static <T> T withCopied(HotCopy copy, DecoratedKey key, SmallPartition partition, Supplier<T> read) {
        COPIED.set(new Copied(copy, key, partition));
        try {
            return read.get();
        } finally {
            COPIED.set(null);
        }
    }

    private static ReadSelection selectionOf(SinglePartitionReadCommand command) {
        ClusteringIndexFilter filter = command.clusteringIndexFilter();
        return new ReadSelection(filter.getSlices(command.metadata()), command.columnFilter(), filter.isReversed());
    }

    @Override
    protected Unfiltered computeNext() {
        if (!isFromDisk) {
            try {
                last = rows.hasNext() ? rows.next() : null;
                return last != null ? last : endOfData();
            } catch (HeapException | FormatException e) {
                copy.readFailed(e);
                rows.close();
                rows = fromDisk.get();
                isFromDisk = true;
            }
        }
        int direction = isReverseOrder ? -1 : 1;
        while (rows.hasNext()) {
            Unfiltered next = rows.next();
            if (last == null || direction * metadata.comparator.compare(next, last) > 0) {
                return next;
            }
        }
        return endOfData();
    }

    @Override
    public void close() {
        rows.close();
    }

    private static final class Copied {
        final HotCopy copy;
        final DecoratedKey key;
        final SmallPartition partition;

        Copied(HotCopy copy, DecoratedKey key, SmallPartition partition) {
            this.copy = copy;
            this.key = key;
            this.partition = partition;
        }
    }
}
