package io.cassandrapmem.node.tier;

import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DataRange;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.PartitionRangeReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.filter.ClusteringIndexSliceFilter;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.db.filter.RowFilter;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;

/** Reads whole partitions from a table's memtables and SSTables, with all their tombstones. */
final class DiskReads {
    private DiskReads() {}

    static <T> T partition(ColumnFamilyStore table, DecoratedKey key, Function<UnfilteredRowIterator, T> reader) {
        TableMetadata schema = table.metadata();
        SinglePartitionReadCommand command = SinglePartitionReadCommand.create(
                schema, FBUtilities.nowInSeconds(), key, allColumns(schema), allRows());
        try (ReadExecutionController controller = command.executionController();
                UnfilteredRowIterator partition = command.queryMemtableAndDisk(table, controller)) {
            return reader.apply(partition);
        }
    }

    /**
     * Reads partitions in token order. The table's hot copy must not be whole, because the copy would then answer.
     *
     * @param after null to begin at the first key
     * @param reader returns false to stop
     * @return true if the table's end was reached
     */
    static boolean partitionsAfter(
            ColumnFamilyStore table, @Nullable DecoratedKey after, Predicate<UnfilteredRowIterator> reader) {
        TableMetadata schema = table.metadata();
        PartitionPosition end = schema.partitioner.getMinimumToken().minKeyBound();
        PartitionRangeReadCommand command = PartitionRangeReadCommand.create(
                schema,
                FBUtilities.nowInSeconds(),
                allColumns(schema),
                RowFilter.none(),
                DataLimits.NONE,
                new DataRange(new Range<>(after == null ? end : after, end), allRows()));
        try (ReadExecutionController controller = command.executionController();
                UnfilteredPartitionIterator partitions = command.queryStorage(table, controller)) {
            while (partitions.hasNext()) {
                try (UnfilteredRowIterator partition = partitions.next()) {
                    // Cassandra's merge opens a partition at its first use, and fails later if it is closed unopened.
                    partition.partitionLevelDeletion();
                    if (!reader.test(partition)) {
                        return false;
                    }
                }
            }
            return true;
        }
    }

    static ColumnFilter allColumns(TableMetadata schema) {
        return ColumnFilter.selection(StoredPartition.columnsOf(schema));
    }

    private static ClusteringIndexFilter allRows() {
        return new ClusteringIndexSliceFilter(Slices.ALL, false);
    }
}
