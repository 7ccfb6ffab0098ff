/**
 * Space and commits: pages and size classes, the redo journals, epochs, recovery and trust. Knows blocks and words but
 * not what they mean, and reaches storage only through a {@code Medium}.
 */
@NullMarked
package io.cassandrapmem.art.heap;

import org.jspecify.annotations.NullMarked;
