/**
 * Owns a heap's space and commits: pages and size classes, the redo journals, reader epochs, recovery, and the check
 * that a heap is the one that its witness records. The package handles blocks and words without knowing what they mean.
 * It may use only the {@code medium} package and the module's exceptions, and reaches storage only through a
 * {@code Medium}.
 */
@NullMarked
package io.cassandrapmem.art.heap;

import org.jspecify.annotations.NullMarked;
