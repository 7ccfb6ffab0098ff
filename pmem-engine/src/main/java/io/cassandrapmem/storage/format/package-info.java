/**
 * Turns Cassandra's rows, range tombstones and keys into bytes and back, and compresses those bytes, as
 * {@code docs/row-format.md} specifies.
 *
 * <p>This package uses Cassandra's data types, Zstandard and no other package of the engine. It knows nothing of
 * heaps, trees or checksums. Every decoder checks its bounds, and the only exception that it throws for malformed input
 * is {@link io.cassandrapmem.storage.format.FormatException}.
 */
@NullMarked
package io.cassandrapmem.storage.format;

import org.jspecify.annotations.NullMarked;
