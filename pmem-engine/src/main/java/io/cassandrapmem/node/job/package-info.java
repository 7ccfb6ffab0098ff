/**
 * Runs the engine's background work, exposes its state, retries it after a failure, and passes the failures that
 * concern Cassandra's failure policies on to those policies. This is the lowest package of {@code node}: it may use the
 * storage packages, the overlay and Cassandra, but no other package of {@code node}.
 */
@NullMarked
package io.cassandrapmem.node.job;

import org.jspecify.annotations.NullMarked;
