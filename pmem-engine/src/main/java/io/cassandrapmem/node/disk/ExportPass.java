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
 * One pass over a generation's partitions, to write them to SSTables. The pass measures its progress, and can be
 * cancelled between any two rows, in which case its iterators throw {@link CancellationException}. The caller must keep
 * the generation from being discarded during the pass.
 *
 * <p>One thread iterates and closes the pass. Any thread may call {@link #doneBytes} and {@link #remainingBytes}.
 */
public final class ExportPass implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ExportPass.class);
    /** The approximate bytes that a row takes in a heap in addition to its content. */
    private static final int ROW_OVERHEAD_BYTES = 48;
    /** The upper limit of the progress estimate, so that unfinished work never shows as done. */
    private static final double NEARLY_DONE = 0.99;

    /**
     * The header for the SSTables. It fixes the set of columns at the start of the pass, because a column may be added
     * to the table while the pass runs.
     */
    public final SerializationHeader header;

    /** The generation's partition count at the start of the pass, but at least 1. */
    public final long partitionCount;

    private final Generation generation;
    private final TableMetadata metadata;
    private final ReadSelection selection;
    private final BooleanSupplier isCancelled;
    private final long totalBytes;
    private final LongAdder donePartitions = new LongAdder();
    private final LongAdder doneBytes = new LongAdder();
    /** The iterator that {@link #close} must close. Null unless {@link #salvage} has been called. */
    private @Nullable CloseableIterator<UnfilteredRowIterator> salvaged;

    public ExportPass(Generation generation, BooleanSupplier isCancelled) {
        this.generation = generation;
        this.isCancelled = isCancelled;
        this.metadata = generation.format().metadata();
        RegularAndStaticColumns columns = StoredPartition.columnsOf(metadata);
        this.header = new SerializationHeader(true, metadata, columns, generation.stats());
        this.selection = new ReadSelection(Slices.ALL, ColumnFilter.selection(columns), false);
        this.partitionCount = Math.max(1, generation.partitionCount());
        this.totalBytes = Math.max(1, generation.rawBytes());
    }

    /** Returns all the generation's partitions. The iterator throws at the first damage that it finds. */
    public Iterator<UnfilteredRowIterator> all() {
        return of(generation.scan(KeyRange.ALL));
    }

    /** Reads the given partitions, which must belong to this generation, and counts them towards the progress. */
    public Iterator<UnfilteredRowIterator> of(Iterator<StoredPartition> partitions) {
        return Iterators.transform(partitions, partition -> {
            throwIfCancelled();
            return measured(partition.read(selection));
        });
    }

    /**
     * Returns all the data that is still readable in a damaged generation, and logs what is left out. The heap cannot
     * reuse freed blocks until this pass is closed. May be called only once.
     */
    public Iterator<UnfilteredRowIterator> salvage() {
        assert salvaged == null : "A second salvage would leave the first iterator open";
        salvaged = generation.salvage((key, cause) -> LOG.warn(
                "Leaving out {} of {}. {}",
                key == null
                        ? "some partitions"
                        : "part of partition " + metadata.partitionKeyType.getString(key.getKey()),
                metadata,
                Damage.describe(cause)));
        return Iterators.transform(salvaged, this::measured);
    }

    /** Returns writers that build no indexes, and therefore do not need an open table. */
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

    /**
     * Estimates the fraction of the pass that is done, from 0 to {@link #NEARLY_DONE}. Takes the larger of two
     * estimates: the partition count suits a table of many small partitions, and the byte count suits a table of a few
     * large partitions.
     */
    private double doneFraction() {
        double byPartitions = (donePartitions.doubleValue() - 1) / partitionCount;
        return Math.min(NEARLY_DONE, Math.max(byPartitions, doneBytes.doubleValue() / totalBytes));
    }

    /** Returns the approximate bytes that the partitions read so far take in the heap. */
    public long doneBytes() {
        return doneBytes.sum();
    }

    public long remainingBytes() {
        return (long) Math.ceil(totalBytes * (1 - doneFraction()));
    }

    @Override
    public void close() {
        if (salvaged != null) {
            salvaged.close();
        }
    }

    private void throwIfCancelled() {
        if (isCancelled.getAsBoolean()) {
            throw new CancellationException();
        }
    }

    /** Wraps a partition so that reading each row counts towards the progress and checks for cancellation. */
    public UnfilteredRowIterator measured(UnfilteredRowIterator partition) {
        donePartitions.increment();
        doneBytes.add(partition.partitionKey().getKeyLength()
                + ROW_OVERHEAD_BYTES
                + partition.staticRow().dataSize());
        return Transformation.apply(partition, new Transformation<UnfilteredRowIterator>() {
            @Override
            protected Row applyToRow(Row row) {
                throwIfCancelled();
                doneBytes.add(row.dataSize() + ROW_OVERHEAD_BYTES);
                return row;
            }
        });
    }
}
