/**
 * The engine's files in a node's data directories: reserving space, writing SSTables out of Cassandra's sight, numbering and
 * deleting them, and knowing which belong in a table's folder.
 */
@NullMarked
package io.cassandrapmem.node.disk;

import org.jspecify.annotations.NullMarked;
