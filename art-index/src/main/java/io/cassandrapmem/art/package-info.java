/** The failures that every layer of the library reports. Depends on none of them. */
@NullMarked
package io.cassandrapmem.art;

import org.jspecify.annotations.NullMarked;
