package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;

/**
 * Adds the entries of an existing partition to a new index. Each {@link #step} handles a bounded number of rows in one
 * commit, so that writes can proceed between steps. Writes already maintain the index, so rows that change between
 * steps are indexed too.
 *
 * <p>Not thread-safe: one thread runs all steps.
 */
final class IndexBackfill {
    private final PartitionTree tree;
    private final IndexTree index;
    private final DecoratedKey partition;
    private final byte[] key;
    /** Where the next step starts. The rows before this bound have been indexed. */
    private ClusteringBound<?> start = BufferClusteringBound.BOTTOM;

    private boolean done;

    IndexBackfill(PartitionTree tree, IndexTree index, DecoratedKey partition, byte[] key) {
        this.tree = tree;
        this.index = index;
        this.partition = partition;
        this.key = key;
    }

    boolean isDone() {
        return done;
    }

    void step(Commit commit) {
        assert !done : "The backfill has finished";
        PartitionContent content = new PartitionEdit(commit, tree, key, tree.table.format()).content;
        IndexEdit edit = new IndexEdit(commit, index, partition);
        if (start.isBottom()) {
            edit.replace(null, content.row(Clustering.STATIC_CLUSTERING, null));
        }
        BoundedSlice<Row> rows =
                content.firstRows(Slice.make(start, BufferClusteringBound.TOP), BoundedSlice.Budget.BACKGROUND);
        rows.items.forEach(row -> edit.replace(null, row));
        edit.save();
        done = rows.reachesEnd;
        if (!done) {
            start = Slice.make(rows.last().clustering()).end().invert();
        }
    }
}
