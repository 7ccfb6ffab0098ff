/** The one class that {@code cassandra.yaml} names. */
@NullMarked
package io.cassandrapmem;

import org.jspecify.annotations.NullMarked;
