package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.Keys;
import java.util.List;
import java.util.NavigableSet;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.ImmutableBTreePartition;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * A partition that a scan has found. The object holds no pin or lease, and at most a few kilobytes besides the key. A
 * small packed partition was copied during the scan. Any other partition is looked up again when it is read, so the
 * read returns the partition's state at that time, or no rows if it has been removed. The size, the partition-level
 * deletion and the repair round are always those that the scan saw.
 *
 * <p>{@link #read} and {@link #unfilteredIterator()} are for background work, which may stall indefinitely. The caller
 * must close their iterators, because the shard reuses no block until then. The overloads that take columns are for
 * queries; the lease of their iterators is revoked when idle.
 *
 * <p>Not thread-safe: the decoded key and the cell estimate are cached without synchronization.
 */
public final class StoredPartition implements Partition {
    private static final long UNKNOWN = -1;

    private final PartitionTree tree;
    /** Was obtained before the entry was read. */
    private final Compressor compressor;

    private final Entry entry;
    private @Nullable DecoratedKey key;
    private long cells = UNKNOWN;

    StoredPartition(PartitionTree tree, Compressor compressor, Entry entry) {
        this.tree = tree;
        this.compressor = compressor;
        this.entry = entry;
    }

    /** Compares two partitions by key, which is token order. */
    public static int compare(StoredPartition one, StoredPartition other) {
        return one.entry.compareKeyTo(other.entry);
    }

    public int shard() {
        return tree.shard();
    }

    /** Returns the partition's size in the heap at the time of the scan, not counting the rounding of its entry. */
    public long sizeBytes() {
        long bytes = (long) entry.valueOffset() + entry.storedValueLength();
        for (int subtree = 0; subtree < entry.subtreeCount(); subtree++) {
            bytes += entry.subtree(subtree).sizeBytes();
        }
        return bytes;
    }

    /** As {@link #sizeBytes}, plus what compression and runs save. */
    public long rawBytes() {
        return sizeBytes() + header().savedBytes;
    }

    /** Returns the work that stores this partition in its current form, or null if the partition has that form. */
    public @Nullable Recompression recompression() {
        PartitionHeader header = header();
        return header.wide || header.dictionaryId != tree.table.compressor().currentId()
                ? new Recompression(tree, entry.key())
                : null;
    }

    /** Adds about {@code maxBytes} at most of what a dictionary would compress in this partition to {@code sample}. */
    public void sample(int maxBytes, List<byte[]> sample) {
        tree.sample(entry.key(), maxBytes, sample);
    }

    /** Returns the approximate number of cells, computed at the first call. No large row is read. */
    public long estimateCells() {
        if (cells == UNKNOWN) {
            cells = tree.estimateCells(entry.key());
        }
        return cells;
    }

    /** Returns whether the scan has copied the partition, so that a read needs no second lookup. */
    public boolean isCopied() {
        return SmallPartition.isSmall(entry);
    }

    /** Returns whether this entry of a hot copy was incomplete at the time of the scan. */
    public boolean isFilling() {
        return PartitionHeader.isFilling(entry);
    }

    public boolean isRepaired() {
        return tree.table.repairs().isRepaired(entry.key(), header().round);
    }

    /** Returns true if a repair has covered the partition's token, but the partition has been written to since. */
    public boolean mayBePartlyRepaired() {
        return !isRepaired() && tree.table.repairs().hasCovered(entry.key());
    }

    /** Adds this partition's entries to the index in {@code slot}. Returns the ticket of the last commit. */
    public long backfill(long slot) {
        return tree.backfill(partitionKey(), entry.key(), slot);
    }

    /** Removes this partition, leaving no tombstone. Returns the ticket of the last commit. */
    public long erase() {
        return tree.erase(entry.key());
    }

    /**
     * Purges this partition now, whether or not it is due.
     *
     * @param pace called before each purge commit; may sleep, and returns false to stop
     * @param tickets receives the tickets that the caller must await
     * @return true if the purge finished; false if {@code pace} stopped it
     */
    public boolean purge(PurgeRules rules, BooleanSupplier pace, LongConsumer tickets) {
        return tree.purge(entry.key(), rules, pace, tickets);
    }

    private PartitionHeader header() {
        return PartitionHeader.read(PartitionHeader.startOf(entry));
    }

    /** Reads the partition for background work. The caller must close the iterator. */
    public UnfilteredRowIterator read(ReadSelection selection) {
        return read(ReaderKind.BACKGROUND, selection);
    }

    private UnfilteredRowIterator read(ReaderKind reader, ReadSelection selection) {
        if (isCopied()) {
            return PartitionRows.of(tree.table, compressor, partitionKey(), entry, selection);
        }
        UnfilteredRowIterator rows = tree.read(partitionKey(), entry.key(), reader, selection);
        return rows != null ? rows : EmptyIterators.unfilteredRow(metadata(), partitionKey(), selection.reversed);
    }

    @Override
    public TableMetadata metadata() {
        return tree.table.format().metadata();
    }

    @Override
    public DecoratedKey partitionKey() {
        if (key == null) {
            key = Keys.decodePartition(entry.key(), metadata().partitioner);
        }
        return key;
    }

    @Override
    public DeletionTime partitionLevelDeletion() {
        return header().deletion;
    }

    /**
     * Includes dropped columns, because a cell that is newer than the drop becomes visible if its column is added
     * again.
     */
    @Override
    public RegularAndStaticColumns columns() {
        return columnsOf(metadata());
    }

    public static RegularAndStaticColumns columnsOf(TableMetadata metadata) {
        if (metadata.droppedColumns.isEmpty()) {
            return metadata.regularAndStaticColumns();
        }
        RegularAndStaticColumns.Builder columns =
                RegularAndStaticColumns.builder().addAll(metadata.regularAndStaticColumns());
        metadata.droppedColumns.values().stream()
                .map(dropped -> dropped.column)
                .filter(column -> metadata.getColumn(column.name) == null)
                .forEach(columns::add);
        return columns.build();
    }

    @Override
    public EncodingStats stats() {
        return tree.table.stats();
    }

    /** Always false, because only a hot copy stores empty partitions, and nothing flushes a hot copy. */
    @Override
    public boolean isEmpty() {
        return false;
    }

    @Override
    public boolean hasRows() {
        return hasRows(this);
    }

    /** Implements {@link Partition#hasRows} through the partition's iterator. */
    public static boolean hasRows(Partition partition) {
        try (UnfilteredRowIterator rows = partition.unfilteredIterator()) {
            return Iterators.any(rows, Unfiltered::isRow);
        }
    }

    @Override
    public @Nullable Row getRow(Clustering<?> clustering) {
        return getRow(this, clustering);
    }

    /** Implements {@link Partition#getRow} through the partition's iterator. */
    public static @Nullable Row getRow(Partition partition, Clustering<?> clustering) {
        Slices slices = clustering.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING
                ? Slices.NONE
                : Slices.with(partition.metadata().comparator, Slice.make(clustering));
        try (UnfilteredRowIterator rows =
                partition.unfilteredIterator(ColumnFilter.selection(partition.columns()), slices, false)) {
            return ImmutableBTreePartition.create(rows).getRow(clustering);
        }
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator() {
        return read(new ReadSelection(Slices.ALL, ColumnFilter.selection(columns()), false));
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(ColumnFilter columns, Slices slices, boolean reversed) {
        return read(ReaderKind.CLIENT, new ReadSelection(slices, columns, reversed));
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(
            ColumnFilter columns, NavigableSet<Clustering<?>> clusterings, boolean reversed) {
        Slices.Builder slices = new Slices.Builder(metadata().comparator, clusterings.size());
        clusterings.forEach(clustering -> slices.add(Slice.make(clustering)));
        return unfilteredIterator(columns, slices.build(), reversed);
    }
}
