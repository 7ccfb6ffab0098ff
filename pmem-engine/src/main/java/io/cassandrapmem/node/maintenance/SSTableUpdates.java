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

/** An SSTable's partitions, cut into updates of bounded size. Merged in any order, they give the partitions back. */
final class SSTableUpdates extends AbstractIterator<PartitionUpdate> implements AutoCloseable {
    private static final int MOST_ITEMS = 256;
    private static final int MOST_BYTES = 256 << 10;

    private final ISSTableScanner scanner;
    private @Nullable UnfilteredRowIterator partition;
    private @Nullable RangeTombstoneMarker opened;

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
        for (long items = 0, bytes = 0; items < MOST_ITEMS && bytes < MOST_BYTES && source.hasNext(); items++) {
            Unfiltered next = source.next();
            if (next.isRow()) {
                update.add((Row) next);
                bytes += ((Row) next).dataSize();
            } else {
                mark((RangeTombstoneMarker) next, update);
            }
        }
        if (!source.hasNext()) {
            source.close();
            partition = null;
        }
        return update.build();
    }

    private void mark(RangeTombstoneMarker marker, PartitionUpdate.Builder update) {
        if (opened != null) {
            update.add(new RangeTombstone(
                    Slice.make(opened.openBound(false), marker.closeBound(false)), opened.openDeletionTime(false)));
        }
        opened = marker.isOpen(false) ? marker : null;
    }

    @Override
    public void close() {
        if (partition != null) {
            partition.close();
        }
        scanner.close();
    }
}
