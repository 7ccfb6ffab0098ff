package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.tree.Tree;

/** One index's entries for the partitions of one shard. An entry changes in the same commit as its partition. */
public final class IndexTree {
    final IndexFunction function;
    final Tree tree;

    public IndexTree(IndexFunction function, Tree tree) {
        this.function = function;
        this.tree = tree;
    }
}
