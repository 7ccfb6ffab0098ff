/**
 * Real segments: LLPL heaps on PMDK. The only package that touches LLPL, {@code Unsafe}, the C library or a native
 * address.
 */
@NullMarked
package io.cassandrapmem.art.llpl;

import org.jspecify.annotations.NullMarked;
