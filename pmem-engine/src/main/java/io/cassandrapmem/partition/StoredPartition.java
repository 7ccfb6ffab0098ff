package io.cassandrapmem.partition;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.format.Keys;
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
 * A partition that a scan has found. It holds nothing of the heap: a packed one was copied out, and a wide one is looked up
 * again when it is read.
 */
public final class StoredPartition implements Partition {
    private final PartitionTree tree;
    private final Entry entry;
    private @Nullable DecoratedKey key;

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
        long bytes = (long) entry.valueOffset() + entry.valueLength();
        for (int subtree = 0; subtree < entry.subtreeCount(); subtree++) {
            bytes += entry.subtree(subtree).sizeBytes();
        }
        return bytes;
    }

    public int sizeBytesOf(Row row) {
        return tree.table.format().encodeRow(row).length;
    }

    public boolean isRepaired() {
        return tree.table.repairs().isRepaired(entry.key(), Header.read(Header.input(entry)).round);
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

    public UnfilteredRowIterator read(Selection selection) {
        if (entry.subtreeCount() == 0) {
            return PartitionRows.of(tree.table, partitionKey(), entry, null, selection);
        }
        UnfilteredRowIterator rows = tree.read(partitionKey(), entry.key(), selection);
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
        return Header.read(Header.input(entry)).deletion;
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
        return unfilteredIterator(ColumnFilter.selection(columns()), Slices.ALL, false);
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(ColumnFilter columns, Slices slices, boolean reversed) {
        return read(new Selection(slices, columns, reversed));
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(
            ColumnFilter columns, NavigableSet<Clustering<?>> clusterings, boolean reversed) {
        Slices.Builder slices = new Slices.Builder(metadata().comparator, clusterings.size());
        clusterings.forEach(clustering -> slices.add(Slice.make(clustering)));
        return unfilteredIterator(columns, slices.build(), reversed);
    }
}
