package io.cassandrapmem.node.maintenance;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.storage.partition.StoredPartition;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.RangeTombstoneMarker;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Reads an SSTable as a sequence of partition updates of bounded size. A large partition is split into several updates,
 * which give the original partition when merged in any order.
 *
 * <p>Not thread-safe: only the absorbing thread uses it.
 */
final class SSTableUpdates extends AbstractIterator<PartitionUpdate> implements AutoCloseable {
    private static final int MAX_ITEMS_PER_UPDATE = 256;
    private static final int MAX_BYTES_PER_UPDATE = 256 << 10;

    private final ISSTableScanner scanner;
    /** The partition that is partly read, or null between partitions. */
    private @Nullable UnfilteredRowIterator partition;
    /**
     * The marker that opened the current range tombstone, or null if none is open. The whole tombstone goes into the
     * update in which its closing marker is read.
     */
    private @Nullable RangeTombstoneMarker openMarker;

    SSTableUpdates(SSTableReader sstable) {
        this.scanner = sstable.getScanner();
    }

    long bytesRead() {
        return scanner.getBytesScanned();
    }

    @Override
    protected @Nullable PartitionUpdate computeNext() {
        boolean isFirst = partition == null;
        if (isFirst && !scanner.hasNext()) {
            return endOfData();
        }
        UnfilteredRowIterator source = partition == null ? scanner.next() : partition;
        partition = source;
        TableMetadata table = source.metadata();
        PartitionUpdate.Builder update =
                new PartitionUpdate.Builder(table, source.partitionKey(), StoredPartition.columnsOf(table), 1);
        if (isFirst) {
            update.addPartitionDeletion(source.partitionLevelDeletion());
            update.add(source.staticRow());
        }
        for (long items = 0, bytes = 0;
                items < MAX_ITEMS_PER_UPDATE && bytes < MAX_BYTES_PER_UPDATE && source.hasNext();
                items++) {
            Unfiltered next = source.next();
            if (next.isRow()) {
                update.add((Row) next);
                bytes += ((Row) next).dataSize();
            } else {
                addMarker((RangeTombstoneMarker) next, update);
            }
        }
        if (!source.hasNext()) {
            source.close();
            partition = null;
        }
        return update.build();
    }

    private void addMarker(RangeTombstoneMarker marker, PartitionUpdate.Builder update) {
        if (openMarker != null) {
            update.add(new RangeTombstone(
                    Slice.make(openMarker.openBound(false), marker.closeBound(false)),
                    openMarker.openDeletionTime(false)));
        }
        openMarker = marker.isOpen(false) ? marker : null;
    }

    @Override
    public void close() {
        if (partition != null) {
            partition.close();
        }
        scanner.close();
    }
}
