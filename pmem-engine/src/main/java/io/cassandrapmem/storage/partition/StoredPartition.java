package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Keys;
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
 * A partition that a scan has found. It holds nothing of the heap, and at most a few kilobytes besides its key: a small packed
 * one was copied out, and any other is looked up again when it is read. That read gives the partition as it is then, or no rows if
 * it has gone. Its size, its deletion and its repaired state are those of the scan.
 *
 * <p>{@link #read} and {@link #unfilteredIterator()} are for background work, which may stall for any time. Their caller must
 * close the iterator, because its shard reuses no block until then. The overloads that take columns are for queries, and their
 * iterators lose their view when they lie unused.
 */
public final class StoredPartition implements Partition {
    private static final long UNKNOWN = -1;

    private final PartitionTree tree;
    private final Entry entry;
    private @Nullable DecoratedKey key;
    private long cells = UNKNOWN;

    StoredPartition(PartitionTree tree, Entry entry) {
        this.tree = tree;
        this.entry = entry;
    }

    /** The order of their keys. */
    public static int compare(StoredPartition one, StoredPartition other) {
        return one.entry.compareKeyTo(other.entry);
    }

    public int shard() {
        return tree.shard();
    }

    /** What it took in the heap when it was found, short of rounding. */
    public long sizeBytes() {
        long bytes = (long) entry.valueOffset() + entry.storedValueLength();
        for (int subtree = 0; subtree < entry.subtreeCount(); subtree++) {
            bytes += entry.subtree(subtree).sizeBytes();
        }
        return bytes;
    }

    /** About how many cells it had at the first call. No large row is read. */
    public long estimateCells() {
        if (cells == UNKNOWN) {
            cells = tree.estimateCells(entry.key());
        }
        return cells;
    }

    public boolean isRepaired() {
        return tree.table.repairs().isRepaired(entry.key(), header().round);
    }

    /** Whether it has been written to since a repair that covered its token. */
    public boolean mayBePartlyRepaired() {
        return !isRepaired() && tree.table.repairs().hasCovered(entry.key());
    }

    /** Gives the index in a slot its entries. Returns the ticket of the last commit. */
    public long backfill(long slot) {
        return tree.backfill(partitionKey(), entry.key(), slot);
    }

    /** Removes it and leaves no tombstone. Returns the ticket of the commit. */
    public long erase() {
        return tree.erase(entry.key());
    }

    /** Returns whether it got to the end before {@code pace} answered false. */
    public boolean purge(PurgeRules rules, BooleanSupplier pace, LongConsumer tickets) {
        return tree.purge(entry.key(), rules, pace, tickets);
    }

    private PartitionHeader header() {
        return PartitionHeader.read(PartitionRows.startOf(entry));
    }

    /** Reads for background work. The caller must close the rows. */
    public UnfilteredRowIterator read(ReadSelection selection) {
        return read(ReaderKind.BACKGROUND, selection);
    }

    private UnfilteredRowIterator read(ReaderKind reader, ReadSelection selection) {
        if (SmallPartition.isSmall(entry)) {
            return PartitionRows.of(tree.table, partitionKey(), entry, selection);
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

    /** Dropped columns too: a cell that is newer than the drop comes back if the column does. */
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

    /** An empty partition is not stored. */
    @Override
    public boolean isEmpty() {
        return false;
    }

    @Override
    public boolean hasRows() {
        try (UnfilteredRowIterator rows = unfilteredIterator()) {
            return Iterators.any(rows, Unfiltered::isRow);
        }
    }

    @Override
    public @Nullable Row getRow(Clustering<?> clustering) {
        Slices slices = clustering.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING
                ? Slices.NONE
                : Slices.with(metadata().comparator, Slice.make(clustering));
        try (UnfilteredRowIterator rows = unfilteredIterator(ColumnFilter.selection(columns()), slices, false)) {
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
