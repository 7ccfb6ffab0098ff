/**
 * Owns the adaptive radix trees in a heap's shards: their nodes and leaves, the named trees of a heap, the garbage
 * list, and the checking and salvaging of trees. Uses the {@code heap} package and the library's exceptions. It reads
 * and writes blocks only through the heap's views and commits, never through the medium.
 */
@NullMarked
package io.cassandrapmem.art.tree;

import org.jspecify.annotations.NullMarked;
