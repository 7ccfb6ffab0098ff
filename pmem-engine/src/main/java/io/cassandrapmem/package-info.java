/**
 * Holds {@link io.cassandrapmem.PmemMemtable}, the only class that {@code cassandra.yaml} names. It uses the
 * {@code config} package, and reaches the rest of the engine through the overlay.
 */
@NullMarked
package io.cassandrapmem;

import org.jspecify.annotations.NullMarked;
