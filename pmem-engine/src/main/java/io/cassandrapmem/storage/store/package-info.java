/**
 * Owns the tables of one heap: the catalogue, and each generation's partitions, indexes and view log across the shards.
 *
 * <p>May use {@code storage.partition}, {@code storage.format}, {@code art-index} and Cassandra's classes, but needs no
 * running node. The offline tool and the crash simulation therefore use the same code as the node.
 */
@NullMarked
package io.cassandrapmem.storage.store;

import org.jspecify.annotations.NullMarked;
