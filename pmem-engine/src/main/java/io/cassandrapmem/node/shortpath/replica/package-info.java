/**
 * Owns this node's part as a replica on the short path: reading and writing its copy of a partition on an event loop,
 * for its own clients and for other coordinators, which may be stock nodes.
 *
 * <p>May use {@code node.table} and the packages below it.
 */
@NullMarked
package io.cassandrapmem.node.shortpath.replica;

import org.jspecify.annotations.NullMarked;
