/**
 * Turns Cassandra's rows, range tombstones and keys into bytes and back, as {@code docs/row-format.md} specifies.
 *
 * <p>It knows nothing of heaps, trees or checksums. Every decoder checks its bounds, and answers malformed input
 * with a {@link io.cassandrapmem.storage.format.FormatException} alone.
 */
@NullMarked
package io.cassandrapmem.storage.format;

import org.jspecify.annotations.NullMarked;
