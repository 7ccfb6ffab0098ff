/**
 * Owns the requests that wait for other replicas on the short path. A waiting request is a small object with a timer
 * on its client's event loop, and holds no thread. The messages, errors and metrics are those of Cassandra's
 * {@code StorageProxy}.
 *
 * <p>May use {@code shortpath.replica}, {@code node.table} and the packages below it.
 */
@NullMarked
package io.cassandrapmem.node.shortpath.coordinator;

import org.jspecify.annotations.NullMarked;
