package io.cassandrapmem.node.disk;

import com.google.common.collect.Iterators;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.transform.Transformation;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SimpleSSTableMultiWriter;
import org.apache.cassandra.io.sstable.format.Version;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.schema.TableMetadataRef;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.utils.CloseableIterator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One pass over a generation's partitions, on their way into SSTables. It measures its progress, and can be cancelled between any
 * two rows. One thread reads it, and any may ask for its progress. The caller keeps the generation from being discarded.
 */
public final class ExportPass implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ExportPass.class);
    /** About what a row takes in a heap beside its content. */
    private static final int ROW_OVERHEAD_BYTES = 48;
    /** The estimate of progress stops here, so that work that is not over never shows as done. */
    private static final double NEARLY_DONE = 0.99;

    /** Fixed at the start, as an SSTable's header is: a column may be added while the export runs. */
    public final SerializationHeader header;

    public final long partitionCount;

    private final Generation generation;
    private final TableMetadata metadata;
    private final ReadSelection selection;
    private final BooleanSupplier isCancelled;
    private final long totalBytes;
    private final LongAdder donePartitions = new LongAdder();
    private final LongAdder doneBytes = new LongAdder();
    private @Nullable CloseableIterator<UnfilteredRowIterator> salvaged;

    public ExportPass(Generation generation, BooleanSupplier isCancelled) {
        this.generation = generation;
        this.isCancelled = isCancelled;
        this.metadata = generation.format().metadata();
        RegularAndStaticColumns columns = StoredPartition.columnsOf(metadata);
        this.header = new SerializationHeader(true, metadata, columns, generation.stats());
        this.selection = new ReadSelection(Slices.ALL, ColumnFilter.selection(columns), false);
        this.partitionCount = Math.max(1, generation.partitionCount());
        this.totalBytes = Math.max(1, generation.sizeBytes());
    }

    /** All the partitions. It throws at the first damage. */
    public Iterator<UnfilteredRowIterator> all() {
        return of(generation.scan(KeyRange.ALL));
    }

    /** Some of the generation's partitions. */
    public Iterator<UnfilteredRowIterator> of(Iterator<StoredPartition> partitions) {
        return Iterators.transform(partitions, partition -> {
            requireWanted();
            return measured(partition.read(selection));
        });
    }

    /** All that damage has left readable. It logs what it leaves out, and keeps the heap from reusing blocks until it is closed. */
    public Iterator<UnfilteredRowIterator> salvage() {
        salvaged = generation.salvage((key, cause) -> LOG.warn(
                "Leaving out {} of {}. {}",
                key == null
                        ? "some partitions"
                        : "part of partition " + metadata.partitionKeyType.getString(key.getKey()),
                metadata,
                Damage.describe(cause)));
        return Iterators.transform(salvaged, this::measured);
    }

    /** Writers of SSTables without indexes, which need no open table. */
    public SSTableDraft.Writers plainWriters(Supplier<SSTableId> ids, long expectedPartitions) {
        Version version = DatabaseDescriptor.getSelectedSSTableFormat().getLatestVersion();
        return (folder, tracker) -> SimpleSSTableMultiWriter.create(
                new Descriptor(version, folder, metadata.keyspace, metadata.name, ids.get()),
                expectedPartitions,
                ActiveRepairService.UNREPAIRED_SSTABLE,
                ActiveRepairService.NO_PENDING_REPAIR,
                false,
                TableMetadataRef.forOfflineTools(metadata),
                null,
                0,
                header,
                List.of(),
                tracker,
                null);
    }

    /** From 0 to nearly 1. Partitions measure a table of many small ones best, and bytes a table of a few large ones. */
    private double doneShare() {
        double byPartitions = (donePartitions.doubleValue() - 1) / partitionCount;
        return Math.min(NEARLY_DONE, Math.max(byPartitions, doneBytes.doubleValue() / totalBytes));
    }

    /** About what the partitions that have been read took in the heap. */
    public long doneBytes() {
        return doneBytes.sum();
    }

    public long remainingBytes() {
        return (long) Math.ceil(totalBytes * (1 - doneShare()));
    }

    @Override
    public void close() {
        if (salvaged != null) {
            salvaged.close();
        }
    }

    private void requireWanted() {
        if (isCancelled.getAsBoolean()) {
            throw new CancellationException();
        }
    }

    /** Counts a partition's rows as they are read. */
    public UnfilteredRowIterator measured(UnfilteredRowIterator partition) {
        donePartitions.increment();
        doneBytes.add(partition.partitionKey().getKeyLength()
                + ROW_OVERHEAD_BYTES
                + partition.staticRow().dataSize());
        return Transformation.apply(partition, new Transformation<UnfilteredRowIterator>() {
            @Override
            protected Row applyToRow(Row row) {
                requireWanted();
                doneBytes.add(row.dataSize() + ROW_OVERHEAD_BYTES);
                return row;
            }
        });
    }
}
