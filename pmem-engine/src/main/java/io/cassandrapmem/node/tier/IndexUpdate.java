package io.cassandrapmem.node.tier;

import com.google.common.collect.Iterators;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.store.Generation;
import java.util.Map;
import java.util.TreeMap;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.index.transactions.UpdateTransaction;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Tells a table's indexes about one write to a delta, as Cassandra's own memtables do. The entries then live in
 * Cassandra's memory, and are flushed with the delta.
 *
 * <p>The rows are read before the write and without a lock. If two writes of a row overlap, an index may therefore keep
 * the entry of an overwritten value. Cassandra's queries skip such an entry, as they do after a flush between the two
 * writes.
 */
final class IndexUpdate {
    private final PartitionUpdate update;
    private final UpdateTransaction indexer;

    /** The stored versions of the update's rows, by clustering. */
    private final Map<Clustering<?>, Row> before;

    private IndexUpdate(PartitionUpdate update, UpdateTransaction indexer, Map<Clustering<?>, Row> before) {
        this.update = update;
        this.indexer = indexer;
        this.before = before;
    }

    /** Reads the rows that the update is about to change, unless the table has no index. */
    static IndexUpdate before(PartitionUpdate update, Generation delta, UpdateTransaction indexer) {
        if (indexer.equals(UpdateTransaction.NO_OP)) {
            return new IndexUpdate(update, indexer, Map.of());
        }
        TableMetadata table = update.metadata();
        Slices.Builder slices = new Slices.Builder(table.comparator, update.rowCount());
        update.forEach(row -> slices.add(Slice.make(row.clustering())));
        Map<Clustering<?>, Row> before = new TreeMap<>(table.comparator);
        try (UnfilteredRowIterator stored =
                delta.read(update.partitionKey(), new ReadSelection(slices.build(), ColumnFilter.all(table), false))) {
            if (stored != null) {
                before.put(Clustering.STATIC_CLUSTERING, stored.staticRow());
                Iterators.filter(stored, Row.class).forEachRemaining(row -> before.put(row.clustering(), row));
            }
        }
        return new IndexUpdate(update, indexer, before);
    }

    void apply() {
        if (indexer.equals(UpdateTransaction.NO_OP)) {
            return;
        }
        indexer.start();
        try {
            if (!update.partitionLevelDeletion().isLive()) {
                indexer.onPartitionDeletion(update.partitionLevelDeletion());
            }
            update.deletionInfo().rangeIterator(false).forEachRemaining(indexer::onRangeTombstone);
            if (!update.staticRow().isEmpty()) {
                index(update.staticRow());
            }
            update.forEach(this::index);
        } finally {
            indexer.commit();
        }
    }

    private void index(Row row) {
        Row existing = before.get(row.clustering());
        if (existing == null || existing.isEmpty()) {
            indexer.onInserted(row);
        } else {
            indexer.onUpdated(existing, Rows.merge(existing, row));
        }
    }
}
