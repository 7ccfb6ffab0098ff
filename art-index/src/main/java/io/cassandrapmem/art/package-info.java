/** Owns the exceptions that every layer of the library throws. Uses no other package of the library. */
@NullMarked
package io.cassandrapmem.art;

import org.jspecify.annotations.NullMarked;
