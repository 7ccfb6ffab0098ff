/** What the patched Cassandra classes call. It finds the engine and passes calls on; the logic is the engine's. */
@NullMarked
package io.cassandrapmem.overlay;

import org.jspecify.annotations.NullMarked;
