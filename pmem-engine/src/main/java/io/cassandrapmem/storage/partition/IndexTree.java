package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.tree.Tree;

/** One index's entries for the partitions of one shard. They change in the commits that change those partitions. */
public final class IndexTree {
    final IndexFunction indexing;
    final Tree tree;

    public IndexTree(IndexFunction indexing, Tree tree) {
        this.indexing = indexing;
        this.tree = tree;
    }
}
