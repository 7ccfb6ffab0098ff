/**
 * Owns the short path, which answers a prepared statement on the Netty event loop that decoded it, provided that this
 * takes only microseconds and never blocks. Any other request is declined before it has had any effect, and takes
 * Cassandra's ordinary path.
 *
 * <p>May use {@code node.table} and the packages below it.
 */
@NullMarked
package io.cassandrapmem.node.shortpath;

import org.jspecify.annotations.NullMarked;
