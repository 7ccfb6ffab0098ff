package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;

/** Gives an index the entries of a partition that is older than it, in commits of bounded size with writes in between. */
final class IndexBackfill {
    private final PartitionTree tree;
    private final IndexTree index;
    private final DecoratedKey partition;
    private final byte[] key;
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
        PartitionContent content = new PartitionEdit(commit, tree, key, tree.table.format()).content;
        IndexEdit edit = new IndexEdit(commit, index, partition);
        if (start.isBottom()) {
            edit.replace(null, content.row(Clustering.STATIC_CLUSTERING, null));
        }
        BoundedSlice<Row> rows =
                content.firstRows(Slice.make(start, BufferClusteringBound.TOP), BoundedSlice.Taker.BACKGROUND);
        rows.items.forEach(row -> edit.replace(null, row));
        edit.save();
        done = rows.isLast;
        if (!done) {
            start = Slice.make(rows.last().clustering()).end().invert();
        }
    }
}
