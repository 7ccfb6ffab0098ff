/**
 * Starts and stops the engine and its heaps inside a node, keeps the node's records of each heap, and chooses each
 * table's memtable. This is the top package of {@code node}, and may use all the others. The tools may use only
 * {@code ControlMBean}, {@code HeapReset} and {@code StoppedNode}.
 */
@NullMarked
package io.cassandrapmem.node.lifecycle;

import org.jspecify.annotations.NullMarked;
