/**
 * Owns a table in a heap: its generations as Cassandra's memtables, the node's durable records of the table, the
 * updates of its materialized views, and the ways in which rows leave the heap (spill, TRUNCATE and DROP).
 *
 * <p>May use {@code node.index}, {@code node.disk}, {@code node.job}, {@code host}, {@code storage}, {@code config},
 * the overlay's hooks and a running Cassandra node. Must not use maintenance, operations, metrics, the short path or
 * the lifecycle.
 */
@NullMarked
package io.cassandrapmem.node.table;

import org.jspecify.annotations.NullMarked;
