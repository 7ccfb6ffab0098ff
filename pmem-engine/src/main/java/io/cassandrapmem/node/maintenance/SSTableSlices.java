package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.storage.partition.PartitionPieces;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterators;
import org.apache.cassandra.db.rows.RangeTombstoneMarker;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.transform.StoppingTransformation;
import org.apache.cassandra.db.transform.Transformation;
import org.apache.cassandra.dht.IPartitioner;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;

/**
 * A sample of a table's SSTables. A <b>slice</b> is a short token range, read from all SSTables and merged, so a row
 * that has been overwritten counts once. The slices are evenly spaced in bytes and not in tokens, so a few huge
 * partitions get the share of the sample that they have of the table.
 *
 * <p>Immutable. The caller must hold references to the SSTables.
 */
final class SSTableSlices {
    private static final int SLICES = 32;
    private static final int SLICE_BYTES = 128 << 10;
    /** Ends the search for a token that lies within one large partition. */
    private static final int MOST_BISECTIONS = 160;

    /** The uncompressed size of the SSTables. */
    final long totalBytes;

    private final Collection<SSTableReader> sstables;
    private final IPartitioner partitioner;

    SSTableSlices(Collection<SSTableReader> sstables, IPartitioner partitioner) {
        this.sstables = sstables;
        this.partitioner = partitioner;
        this.totalBytes =
                sstables.stream().mapToLong(SSTableReader::uncompressedLength).sum();
    }

    /** Returns the slices, each of which stands for an equal part of the bytes. A small table is one slice. */
    List<Range<Token>> choose() {
        if (isSmall()) {
            return List.of(wholeRing());
        }
        return LongStream.range(0, SLICES)
                .map(slice -> totalBytes / SLICES * slice + (totalBytes / SLICES - SLICE_BYTES) / 2)
                .mapToObj(start -> new Range<>(around(start).left, around(start + SLICE_BYTES).right))
                .collect(Collectors.toList());
    }

    private boolean isSmall() {
        return totalBytes <= SLICES * SLICE_BYTES;
    }

    private Range<Token> wholeRing() {
        return new Range<>(partitioner.getMinimumToken(), partitioner.getMinimumToken());
    }

    /** Returns a narrow range that holds the byte with this offset, when all SSTables are counted in token order. */
    private Range<Token> around(long offset) {
        Range<Token> range = wholeRing();
        long leftBytes = 0;
        long rightBytes = totalBytes;
        for (int step = 0; step < MOST_BISECTIONS && rightBytes - leftBytes > SLICE_BYTES / 4; step++) {
            Token middle = partitioner.midpoint(range.left, range.right);
            if (middle.equals(range.left) || middle.equals(range.right)) {
                break;
            }
            long middleBytes = bytesUpTo(middle);
            if (middleBytes <= offset) {
                range = new Range<>(middle, range.right);
                leftBytes = middleBytes;
            } else {
                range = new Range<>(range.left, middle);
                rightBytes = middleBytes;
            }
        }
        return range;
    }

    private long bytesUpTo(Token token) {
        long bytes = 0;
        for (SSTableReader sstable : sstables) {
            long position = sstable.getPosition(token.maxKeyBound(), SSTableReader.Operator.GT, false);
            bytes += position < 0 ? sstable.uncompressedLength() : position;
        }
        return bytes;
    }

    /**
     * Reads a slice, but only the start of a large partition.
     *
     * @return the bytes of the SSTables that the updates were made from
     */
    long read(Range<Token> slice, Consumer<PartitionUpdate> updates) {
        List<ISSTableScanner> scanners = new ArrayList<>();
        try {
            sstables.stream()
                    .filter(sstable ->
                            !sstable.getPositionsForRanges(List.of(slice)).isEmpty())
                    .forEach(sstable -> scanners.add(sstable.getScanner(slice)));
            if (scanners.isEmpty()) {
                return 0;
            }
            UnfilteredPartitionIterator merged = UnfilteredPartitionIterators.merge(
                    scanners.stream()
                            .map(scanner -> Transformation.apply(scanner, new Budget(scanners)))
                            .collect(Collectors.toList()),
                    UnfilteredPartitionIterators.MergeListener.NOOP);
            while (merged.hasNext()) {
                try (UnfilteredRowIterator partition = merged.next()) {
                    new PartitionPieces(partition).forEachRemaining(updates);
                }
            }
            return bytesRead(scanners);
        } finally {
            scanners.forEach(ISSTableScanner::close);
        }
    }

    private static long bytesRead(List<ISSTableScanner> scanners) {
        return scanners.stream().mapToLong(ISSTableScanner::getBytesScanned).sum();
    }

    /** Stops one scanner before the merge, so that every row that has been read also becomes an update. */
    private final class Budget extends StoppingTransformation<UnfilteredRowIterator> {
        private final List<ISSTableScanner> scanners;

        Budget(List<ISSTableScanner> scanners) {
            this.scanners = scanners;
        }

        @Override
        protected UnfilteredRowIterator applyToPartition(UnfilteredRowIterator partition) {
            return Transformation.apply(partition, this);
        }

        @Override
        protected Row applyToRow(Row row) {
            stopIfSpent();
            return row;
        }

        @Override
        protected RangeTombstoneMarker applyToMarker(RangeTombstoneMarker marker) {
            stopIfSpent();
            return marker;
        }

        private void stopIfSpent() {
            if (!isSmall() && bytesRead(scanners) > 2 * SLICE_BYTES) {
                stop();
            }
        }
    }
}
