package io.cassandrapmem.operations;

import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.sstable.SSTableExport;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.db.lifecycle.LifecycleTransaction;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.sstable.SSTableMultiWriter;
import org.apache.cassandra.io.sstable.SimpleSSTableMultiWriter;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.utils.TimeUUID;
import org.apache.cassandra.utils.concurrent.Refs;
import org.jspecify.annotations.Nullable;

/**
 * An SSTable that lasts only as long as the references to it. It is written in a transaction that is then aborted: Cassandra
 * never loads it, deletes it when the last reference goes, and after a crash finds the transaction's log and does the same.
 */
final class TemporarySSTable {
    private final ColumnFamilyStore table;
    private final SerializationHeader header;
    private final @Nullable TimeUUID pendingRepair;

    TemporarySSTable(
            ColumnFamilyStore table,
            RegularAndStaticColumns columns,
            EncodingStats stats,
            @Nullable TimeUUID pendingRepair) {
        this.table = table;
        this.header = new SerializationHeader(true, table.metadata(), columns, stats);
        this.pendingRepair = pendingRepair;
    }

    /** Returns no reference if there was nothing to write. */
    Refs<SSTableReader> write(Iterator<UnfilteredRowIterator> partitions, Estimates.Estimate estimate) {
        if (!partitions.hasNext()) {
            return new Refs<>();
        }
        try (LifecycleTransaction neverCommitted = LifecycleTransaction.offline(OperationType.WRITE);
                SSTableMultiWriter writer = SimpleSSTableMultiWriter.create(
                        table.newSSTableDescriptor(directory(estimate.bytes)),
                        Math.max(estimate.partitions, 1),
                        ActiveRepairService.UNREPAIRED_SSTABLE,
                        pendingRepair,
                        false,
                        table.metadata,
                        null,
                        0,
                        header,
                        table.indexManager.listIndexGroups(),
                        neverCommitted,
                        table)) {
            if (SSTableExport.append(partitions, writer::append) == 0) {
                return new Refs<>();
            }
            Collection<SSTableReader> sstables = writer.finish(true);
            neverCommitted.update(sstables, false);
            return Refs.ref(sstables);
        }
    }

    /** Running out of disk in the middle would set off {@code disk_failure_policy}. */
    private File directory(long sizeBytes) {
        Directories directories = table.getDirectories();
        Directories.DataDirectory roomiest = Collections.max(
                List.of(directories.getWriteableLocations()),
                Comparator.comparingLong(Directories.DataDirectory::getAvailableSpace));
        if (roomiest.getAvailableSpace() < sizeBytes) {
            throw new IllegalStateException("Cannot write " + Sizes.format(sizeBytes) + " of " + table.metadata()
                    + " from the pmem heap to an SSTable: " + roomiest.location + " has "
                    + Sizes.format(roomiest.getAvailableSpace()) + " free. Free some space, and try again.");
        }
        return directories.getLocationForDisk(roomiest);
    }
}
