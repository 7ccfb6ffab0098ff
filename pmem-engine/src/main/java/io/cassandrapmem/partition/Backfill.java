package io.cassandrapmem.partition;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.heap.Commit;
import java.util.List;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;

/** Gives an index the entries of a partition that is older than it, in commits of bounded size with writes in between. */
final class Backfill {
    private static final int ROWS_PER_COMMIT = 256;

    private final PartitionTree tree;
    private final IndexTree index;
    private final DecoratedKey partition;
    private final byte[] key;
    private ClusteringBound<?> start = BufferClusteringBound.BOTTOM;
    private boolean done;

    Backfill(PartitionTree tree, IndexTree index, DecoratedKey partition, byte[] key) {
        this.tree = tree;
        this.index = index;
        this.partition = partition;
        this.key = key;
    }

    boolean isDone() {
        return done;
    }

    void step(Commit commit) {
        Content content = new PartitionEdit(commit, tree, key, tree.table.format()).content;
        IndexEdit edit = new IndexEdit(index, partition);
        if (start.isBottom()) {
            edit.replace(null, content.row(Clustering.STATIC_CLUSTERING, null));
        }
        List<Row> rows = PartitionEdit.first(
                content.rows(Slice.make(start, BufferClusteringBound.TOP), false, null), ROWS_PER_COMMIT);
        rows.forEach(row -> edit.replace(null, row));
        edit.save(commit);
        done = rows.size() < ROWS_PER_COMMIT;
        if (!done) {
            start = Slice.make(Iterables.getLast(rows).clustering()).end().invert();
        }
    }
}
