/**
 * Owns the engine's files in a node's data directories. It reserves disk space, writes SSTables in folders that
 * Cassandra does not scan, assigns SSTable ids, deletes SSTables, and records which SSTables belong in a table's
 * folder. Of the packages of {@code node} it may use only {@code job}; it may also use the storage packages and
 * Cassandra.
 */
@NullMarked
package io.cassandrapmem.node.disk;

import org.jspecify.annotations.NullMarked;
