package io.cassandrapmem.node.tier;

import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.List;
import java.util.NavigableSet;
import java.util.function.Function;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/** Two versions of a partition, merged as they are read. Immutable. */
final class MergedPartition implements Partition {
    private final Partition one;
    private final Partition other;

    MergedPartition(Partition one, Partition other) {
        this.one = one;
        this.other = other;
    }

    @Override
    public TableMetadata metadata() {
        return one.metadata();
    }

    @Override
    public DecoratedKey partitionKey() {
        return one.partitionKey();
    }

    @Override
    public DeletionTime partitionLevelDeletion() {
        DeletionTime deletion = one.partitionLevelDeletion();
        return deletion.supersedes(other.partitionLevelDeletion()) ? deletion : other.partitionLevelDeletion();
    }

    @Override
    public RegularAndStaticColumns columns() {
        return one.columns().mergeTo(other.columns());
    }

    @Override
    public EncodingStats stats() {
        return one.stats().mergeWith(other.stats());
    }

    @Override
    public boolean isEmpty() {
        return one.isEmpty() && other.isEmpty();
    }

    @Override
    public boolean hasRows() {
        return StoredPartition.hasRows(this);
    }

    @Override
    public @Nullable Row getRow(Clustering<?> clustering) {
        return StoredPartition.getRow(this, clustering);
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator() {
        return merge(Partition::unfilteredIterator);
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(ColumnFilter columns, Slices slices, boolean reversed) {
        return merge(partition -> partition.unfilteredIterator(columns, slices, reversed));
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(
            ColumnFilter columns, NavigableSet<Clustering<?>> clusterings, boolean reversed) {
        return merge(partition -> partition.unfilteredIterator(columns, clusterings, reversed));
    }

    private UnfilteredRowIterator merge(Function<Partition, UnfilteredRowIterator> read) {
        return UnfilteredRowIterators.merge(List.of(read.apply(one), read.apply(other)));
    }
}
