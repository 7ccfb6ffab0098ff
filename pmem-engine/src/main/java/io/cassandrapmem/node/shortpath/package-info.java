/**
 * Owns the short path, on which Netty's event loops run a prepared statement without a request thread. The work on a
 * loop takes only microseconds and never blocks. A request that needs more is declined before it has had any effect,
 * and takes Cassandra's ordinary path.
 *
 * <p>This package turns a statement into a read or a write. {@code coordinator} waits for the other replicas, and
 * {@code replica} reads and writes this node's copy. May use those two, {@code node.table} and the packages below it.
 */
@NullMarked
package io.cassandrapmem.node.shortpath;

import org.jspecify.annotations.NullMarked;
