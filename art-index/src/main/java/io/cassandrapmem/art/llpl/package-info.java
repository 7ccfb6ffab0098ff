/**
 * Owns real segments, which are LLPL heaps on PMDK, and the media and files built on them. This is the only package
 * that uses LLPL, {@code Unsafe}, the C library or native addresses. Of the library, it uses only the {@code medium}
 * package and the exceptions.
 */
@NullMarked
package io.cassandrapmem.art.llpl;

import org.jspecify.annotations.NullMarked;
