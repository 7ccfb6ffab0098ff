/**
 * Answers a prepared statement on the event loop that decoded it, when that takes microseconds and waits for nothing. All
 * else is declined before it has had any effect, and takes Cassandra's ordinary path. It may touch memtables and what is
 * below them.
 */
@NullMarked
package io.cassandrapmem.node.shortpath;

import org.jspecify.annotations.NullMarked;
