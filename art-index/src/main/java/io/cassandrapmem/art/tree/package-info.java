/**
 * Adaptive radix trees in a heap's shards: their nodes and leaves, the named trees of a heap, and the garbage list. Uses
 * the heap only through its views and commits.
 */
@NullMarked
package io.cassandrapmem.art.tree;

import org.jspecify.annotations.NullMarked;
