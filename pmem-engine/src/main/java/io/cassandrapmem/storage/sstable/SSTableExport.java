package io.cassandrapmem.storage.sstable;

import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.partition.TableContext;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableTxnWriter;
import org.apache.cassandra.io.sstable.SequenceBasedSSTableId;
import org.apache.cassandra.io.sstable.format.Version;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.schema.TableMetadataRef;
import org.apache.cassandra.service.ActiveRepairService;

/**
 * Writes partitions to an SSTable that is not part of any open table. A crash during the write leaves no files that a
 * node would load.
 */
public final class SSTableExport {
    private SSTableExport() {}

    /**
     * Returns a descriptor whose id no SSTable in the folder has. The folder must not belong to an open table, which
     * could choose the same id.
     */
    public static Descriptor descriptorIn(Path folder, TableMetadata table, Version version) {
        File directory = new File(folder);
        Stream<SSTableId> taken = Stream.of(directory.tryList(Descriptor::isValidFile))
                .map(file -> Descriptor.fromFileWithComponent(file, table.keyspace, table.name).left.id);
        return new Descriptor(
                version,
                directory,
                table.keyspace,
                table.name,
                SequenceBasedSSTableId.Builder.instance.generator(taken).get());
    }

    /**
     * Writes the partitions that are not empty as one unrepaired SSTable, and closes each partition.
     *
     * @param partitions in token order, with no columns other than those of {@link StoredPartition#columnsOf}
     * @param expectedPartitions an estimate, which sizes the Bloom filter
     * @return the number of partitions written; if 0, no SSTable was created
     */
    public static long write(
            TableContext table,
            Iterator<UnfilteredRowIterator> partitions,
            long expectedPartitions,
            Descriptor descriptor) {
        TableMetadata metadata = table.format().metadata();
        SerializationHeader header =
                new SerializationHeader(true, metadata, StoredPartition.columnsOf(metadata), table.stats());
        try (SSTableTxnWriter writer = SSTableTxnWriter.create(
                TableMetadataRef.forOfflineTools(metadata),
                descriptor,
                Math.max(expectedPartitions, 1),
                ActiveRepairService.UNREPAIRED_SSTABLE,
                /* pendingRepair= */ null,
                /* isTransient= */ false,
                header,
                /* indexGroups= */ List.of(),
                /* owner= */ null)) {
            long written = append(partitions, writer::append);
            if (written > 0) {
                writer.finish(/* openResult= */ false);
            }
            return written;
        }
    }

    /** Passes each partition that is not empty to the writer, and closes every partition. Returns the number passed. */
    public static long append(Iterator<UnfilteredRowIterator> partitions, Consumer<UnfilteredRowIterator> writer) {
        long written = 0;
        while (partitions.hasNext()) {
            try (UnfilteredRowIterator partition = partitions.next()) {
                if (!partition.isEmpty()) {
                    writer.accept(partition);
                    written++;
                }
            }
        }
        return written;
    }
}
