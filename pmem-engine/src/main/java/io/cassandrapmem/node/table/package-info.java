/**
 * A table in a heap: its generations as Cassandra's memtables, what the node records of it, and the ways in which its rows leave
 * the heap.
 */
@NullMarked
package io.cassandrapmem.node.table;

import org.jspecify.annotations.NullMarked;
