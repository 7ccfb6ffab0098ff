package io.cassandrapmem.node.shortpath;

import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.MutableDeletionInfo;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.partitions.BTreePartitionData;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.btree.BTree;

/**
 * Builds an update that consists of one regular row, without the sorting and merging that Cassandra's builder needs for
 * several. The caller must add neither a static row nor a deletion of a range or of the partition. Not thread-safe.
 */
final class OneRowBuilder extends PartitionUpdate.Builder {
    private final EncodingStats.Collector stats = new EncodingStats.Collector();
    private Object[] rows = BTree.empty();

    OneRowBuilder(TableMetadata table, DecoratedKey key, RegularAndStaticColumns columns) {
        super(table, key, columns, 1);
    }

    @Override
    public void add(Row row) {
        assert BTree.isEmpty(rows) && !row.isStatic() : "the update is not one regular row";
        if (!row.isEmpty()) {
            rows = BTree.singleton(row);
            Rows.collectStats(row, stats);
        }
    }

    @Override
    public PartitionUpdate build() {
        MutableDeletionInfo none = MutableDeletionInfo.live();
        BTreePartitionData data =
                BTreePartitionData.unsafeConstruct(columns(), rows, none, Rows.EMPTY_STATIC_ROW, stats.get());
        return PartitionUpdate.unsafeConstruct(metadata(), partitionKey(), data, none, false);
    }
}
