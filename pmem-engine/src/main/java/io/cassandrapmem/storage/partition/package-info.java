/**
 * Partitions as they lie in one shard's trees: reading them, merging updates into them, and purging them. Knows the
 * row format and the trees, and nothing of tables, memtables or the node.
 */
@NullMarked
package io.cassandrapmem.storage.partition;

import org.jspecify.annotations.NullMarked;
