package io.cassandrapmem.node.operations;

import com.google.common.collect.Iterators;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.AbstractUnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Presents token ranges of a generation through Cassandra's interface for scanning an SSTable, so that a repair
 * validation can merge the generation with the table's SSTables.
 *
 * <p>Not thread-safe: one thread iterates. Threads that report the validation's progress read the byte count without
 * synchronisation, and may see an old value. The caller holds the generation until it closes the scanner.
 */
final class HeapScanner extends AbstractUnfilteredPartitionIterator implements ISSTableScanner {
    private final Estimates.Estimate estimate;

    private final TableMetadata metadata;
    private final ReadSelection selection;
    private final Iterator<StoredPartition> partitions;
    private @Nullable UnfilteredRowIterator lastReturned;
    private long scannedBytes;

    HeapScanner(Generation generation, Collection<Range<Token>> ranges, Capture.Scope scope) {
        this.metadata = generation.format().metadata();
        this.selection = new ReadSelection(Slices.ALL, ColumnFilter.all(metadata), false);
        this.estimate = new Estimates(List.of(generation)).of(ranges);
        this.partitions = Iterators.filter(generation.scan(KeyRange.of(ranges)), partition -> {
            scannedBytes += partition.rawBytes();
            return isIn(scope, partition);
        });
    }

    /**
     * Returns whether the partition's repair state is the state that the scope selects.
     *
     * @throws IllegalStateException if the scope is {@code REPAIRED} and the partition may mix repaired and unrepaired
     *     rows
     */
    static boolean isIn(Capture.Scope scope, StoredPartition partition) {
        if (scope == Capture.Scope.ALL) {
            return true;
        }
        if (scope == Capture.Scope.REPAIRED && partition.mayBePartlyRepaired()) {
            throw new IllegalStateException(
                    "The pmem engine cannot validate the repaired data of " + partition.metadata()
                            + ": a partition has been written to since its last incremental repair, and a heap does not keep its old rows apart."
                            + " Run an incremental repair first, or use --preview --full.");
        }
        return partition.isRepaired() == (scope == Capture.Scope.REPAIRED);
    }

    @Override
    public TableMetadata metadata() {
        return metadata;
    }

    @Override
    public boolean hasNext() {
        return partitions.hasNext();
    }

    @Override
    public UnfilteredRowIterator next() {
        lastReturned = partitions.next().read(selection);
        return lastReturned;
    }

    /**
     * Closes the partition that was returned last. Cassandra's merge reads one partition ahead, and does not close that
     * partition if the validation is stopped.
     */
    @Override
    public void close() {
        if (lastReturned != null) {
            lastReturned.close();
        }
    }

    @Override
    public long getLengthInBytes() {
        return estimate.bytes;
    }

    @Override
    public long getCompressedLengthInBytes() {
        return estimate.bytes;
    }

    @Override
    public long getCurrentPosition() {
        return Math.min(scannedBytes, estimate.bytes);
    }

    @Override
    public long getBytesScanned() {
        return getCurrentPosition();
    }

    @Override
    public Set<SSTableReader> getBackingSSTables() {
        return Set.of();
    }
}
