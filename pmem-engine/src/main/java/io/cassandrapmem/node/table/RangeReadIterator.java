package io.cassandrapmem.node.table;

import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.Iterator;
import org.apache.cassandra.db.DataRange;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.AbstractUnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/** The partitions of one generation that a range query selects. Not thread-safe: it belongs to one query. */
public final class RangeReadIterator extends AbstractUnfilteredPartitionIterator {
    private final TableMetadata schema;
    private final ColumnFilter columns;
    private final DataRange range;
    private final Iterator<StoredPartition> partitions;
    private @Nullable UnfilteredRowIterator lastReturned;

    public RangeReadIterator(TableMetadata schema, Generation generation, ColumnFilter columns, DataRange range) {
        this.schema = schema;
        this.columns = columns;
        this.range = range;
        this.partitions = generation.scan(KeyRange.of(range.keyRange()));
    }

    @Override
    public TableMetadata metadata() {
        return schema;
    }

    @Override
    public boolean hasNext() {
        return partitions.hasNext();
    }

    @Override
    public UnfilteredRowIterator next() {
        StoredPartition partition = partitions.next();
        lastReturned =
                range.clusteringIndexFilter(partition.partitionKey()).getUnfilteredRowIterator(columns, partition);
        return lastReturned;
    }

    /**
     * Closes the partition that was returned last. Cassandra's merge with SSTables reads one partition ahead, and does
     * not close that partition if the query ends first.
     */
    @Override
    public void close() {
        if (lastReturned != null) {
            lastReturned.close();
        }
    }
}
