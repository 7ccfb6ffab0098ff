package io.cassandrapmem.storage.model;

import com.google.common.collect.Lists;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.apache.cassandra.db.Clusterable;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionInfo;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.partitions.ImmutableBTreePartition;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.schema.DroppedColumn;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.btree.BTree;
import org.apache.cassandra.utils.btree.UpdateFunction;

/**
 * A table as a stock memtable holds it, in Cassandra's own B-tree partitions. Data that a tombstone shadows is kept.
 * Not thread-safe.
 */
public final class StockTable {
    private final NavigableMap<DecoratedKey, PartitionData> partitions = new TreeMap<>();

    private record PartitionData(
            RegularAndStaticColumns columns, Row staticRow, Object[] rows, DeletionInfo deletions) {
        static final PartitionData EMPTY = new PartitionData(
                RegularAndStaticColumns.NONE, Rows.EMPTY_STATIC_ROW, BTree.empty(), DeletionInfo.LIVE);
    }

    public void put(PartitionUpdate update) {
        PartitionData old = partitions.getOrDefault(update.partitionKey(), PartitionData.EMPTY);
        partitions.put(
                update.partitionKey(),
                new PartitionData(
                        update.columns().mergeTo(old.columns),
                        update.staticRow().isEmpty() ? old.staticRow : Rows.merge(old.staticRow, update.staticRow()),
                        BTree.<Clusterable, Row, Row>update(
                                old.rows,
                                BTree.build(Lists.newArrayList(update)),
                                update.metadata().comparator,
                                UpdateFunction.Simple.of(Rows::merge)),
                        old.deletions.mutableCopy().add(update.deletionInfo())));
    }

    public Set<DecoratedKey> keys() {
        return partitions.keySet();
    }

    /** Returns the partition, which is empty if it was never written. */
    public Partition partition(TableMetadata table, DecoratedKey key) {
        PartitionData stored = partitions.getOrDefault(key, PartitionData.EMPTY);
        Row staticRow = Objects.requireNonNullElse(asFlushed(table, stored.staticRow), Rows.EMPTY_STATIC_ROW);
        Object[] rows = table.droppedColumns.isEmpty()
                ? stored.rows
                : BTree.<Row, Row>transformAndFilter(stored.rows, row -> asFlushed(table, row));
        return new ImmutableBTreePartition(
                table, key, stored.columns, staticRow, rows, stored.deletions, EncodingStats.NO_STATS) {
            @Override
            protected boolean canHaveShadowedData() {
                return true;
            }
        };
    }

    /**
     * Removes from each dropped collection the deletion and the cells that its DROP covers. A stock memtable still
     * returns the deletion of a dropped collection, but an SSTable and a heap do not.
     */
    private static Row asFlushed(TableMetadata table, Row row) {
        return row.transformAndFilter(data -> {
            DroppedColumn dropped = table.droppedColumns.get(data.column().name.bytes);
            return dropped != null && data instanceof ComplexColumnData complex
                    ? complex.purge((timestamp, second) -> timestamp <= dropped.droppedTime, Long.MIN_VALUE)
                    : data;
        });
    }
}
