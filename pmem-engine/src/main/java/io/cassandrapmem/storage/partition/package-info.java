/**
 * Owns the layout of partitions in one shard's trees, and the operations on them: reading, merging updates, maintaining
 * index entries, purging, recompressing and salvaging.
 *
 * <p>May use {@code storage.format}, the heap and trees of {@code art-index}, and Cassandra's data classes. Does not
 * use generations, memtables or a running node; it learns about the table only through {@code TableContext}.
 */
@NullMarked
package io.cassandrapmem.storage.partition;

import org.jspecify.annotations.NullMarked;
