/**
 * Runs a Cassandra node on this machine, for {@code scripts/node}, {@code nodetool} and {@code quickstart}. It owns the node's
 * directory and process. Nothing here runs inside a node.
 */
@NullMarked
package io.cassandrapmem.local;

import org.jspecify.annotations.NullMarked;
