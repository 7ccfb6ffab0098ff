package io.cassandrapmem.storage.partition;

import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.RangeTombstoneMarker;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Reads a partition as one or more updates of bounded size, which give the partition when merged in any order. The
 * caller closes the partition. Not thread-safe.
 */
public final class PartitionPieces implements Iterator<PartitionUpdate> {
    private static final int MAX_ITEMS_PER_PIECE = 256;
    private static final int MAX_BYTES_PER_PIECE = 256 << 10;

    private final UnfilteredRowIterator source;
    private boolean isAtStart = true;

    /**
     * The marker that opened the current range tombstone, or null if none is open. The whole tombstone goes into the
     * piece in which its closing marker is read.
     */
    private @Nullable RangeTombstoneMarker openMarker;

    /** @param source must be in forward order */
    public PartitionPieces(UnfilteredRowIterator source) {
        this.source = source;
    }

    @Override
    public boolean hasNext() {
        return isAtStart || source.hasNext();
    }

    @Override
    public PartitionUpdate next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        TableMetadata table = source.metadata();
        PartitionUpdate.Builder piece =
                new PartitionUpdate.Builder(table, source.partitionKey(), StoredPartition.columnsOf(table), 1);
        if (isAtStart) {
            piece.addPartitionDeletion(source.partitionLevelDeletion());
            piece.add(source.staticRow());
            isAtStart = false;
        }
        for (long items = 0, bytes = 0;
                items < MAX_ITEMS_PER_PIECE && bytes < MAX_BYTES_PER_PIECE && source.hasNext();
                items++) {
            Unfiltered next = source.next();
            if (next.isRow()) {
                piece.add((Row) next);
                bytes += ((Row) next).dataSize();
            } else {
                addMarker((RangeTombstoneMarker) next, piece);
            }
        }
        return piece.build();
    }

    private void addMarker(RangeTombstoneMarker marker, PartitionUpdate.Builder piece) {
        if (openMarker != null) {
            piece.add(new RangeTombstone(
                    Slice.make(openMarker.openBound(false), marker.closeBound(false)),
                    openMarker.openDeletionTime(false)));
        }
        openMarker = marker.isOpen(false) ? marker : null;
    }
}
