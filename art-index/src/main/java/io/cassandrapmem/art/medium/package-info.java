/**
 * Owns the narrow interface through which every persistent load, store, flush and sync passes, so that real segments
 * and a simulated medium are interchangeable. Contains no implementation of the interface, and uses only the library's
 * exceptions.
 */
@NullMarked
package io.cassandrapmem.art.medium;

import org.jspecify.annotations.NullMarked;
