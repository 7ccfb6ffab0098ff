/**
 * The narrow interface that every persistent load, store, flush and sync passes, so that real segments and a simulated
 * medium are interchangeable. Holds no implementation of it.
 */
@NullMarked
package io.cassandrapmem.art.medium;

import org.jspecify.annotations.NullMarked;
