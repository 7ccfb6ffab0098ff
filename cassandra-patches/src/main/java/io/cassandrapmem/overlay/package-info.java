/**
 * The hooks that the patched Cassandra classes call, and the interfaces that the engine implements for them. This
 * package finds the engine and forwards calls to it; the logic is in the engine. It uses only Cassandra and Cassandra's
 * libraries, so it also works when the engine is not on the class path.
 *
 * <p>"Heap" means the engine's persistent heap, not the Java heap. A <b>resident</b> memtable keeps its rows in a heap,
 * where they are called a <b>generation</b>. A <b>spill</b> moves a generation's rows to SSTables, an <b>absorb</b>
 * moves an SSTable's rows into a heap, and a <b>purge</b> removes expired data and old tombstones from a heap.
 */
@NullMarked
package io.cassandrapmem.overlay;

import org.jspecify.annotations.NullMarked;
