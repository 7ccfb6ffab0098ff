package io.cassandrapmem.node.maintenance;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.storage.partition.PartitionPieces;
import java.util.Collections;
import java.util.Iterator;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.jspecify.annotations.Nullable;

/** Reads an SSTable as the {@link PartitionPieces} of its partitions. Only the absorbing thread uses an instance. */
final class SSTableUpdates extends AbstractIterator<PartitionUpdate> implements AutoCloseable {
    private final ISSTableScanner scanner;

    /** The partition that is partly read, or null between partitions. */
    private @Nullable UnfilteredRowIterator partition;

    private Iterator<PartitionUpdate> pieces = Collections.emptyIterator();

    SSTableUpdates(SSTableReader sstable) {
        this.scanner = sstable.getScanner();
    }

    long bytesRead() {
        return scanner.getBytesScanned();
    }

    @Override
    protected @Nullable PartitionUpdate computeNext() {
        if (partition == null) {
            if (!scanner.hasNext()) {
                return endOfData();
            }
            partition = scanner.next();
            pieces = new PartitionPieces(partition);
        }
        PartitionUpdate piece = pieces.next();
        if (!pieces.hasNext()) {
            partition.close();
            partition = null;
        }
        return piece;
    }

    @Override
    public void close() {
        if (partition != null) {
            partition.close();
        }
        scanner.close();
    }
}
