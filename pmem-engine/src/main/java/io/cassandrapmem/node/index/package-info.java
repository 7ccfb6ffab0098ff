/**
 * Owns the heap's form of Cassandra's two kinds of secondary index, legacy and storage-attached: how a row becomes
 * entries in a generation, and how a query reads those entries. Query planning, filtering and the indexes of SSTables
 * remain Cassandra's.
 *
 * <p>May use {@code storage}, the tree's entries and Cassandra's index classes. Must not use {@code node.table} or any
 * package above it.
 */
@NullMarked
package io.cassandrapmem.node.index;

import org.jspecify.annotations.NullMarked;
