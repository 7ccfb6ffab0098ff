package io.cassandrapmem.overlay;

import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.memory.MemoryIndex;

/** A memtable that is a lasting store: its rows stay there until they are spilled, truncated or dropped. */
public interface ResidentMemtable extends Memtable {
    /** Holds a write back while its heap is nearly full and being relieved. Called outside any write group. */
    SpaceReservation admit(PartitionUpdate update);

    /** Begins a write to it that also updates views. */
    ViewWrite newViewWrite();

    /** Whether its writes are logged all the same, for CDC or archiving. */
    boolean keepsCommitLog();

    /** Those of its table's legacy indexes, which hold the entries of rows in SSTables. */
    Iterable<Memtable> indexMemtables();

    /** What SAI searches in place of an index on the Java heap. */
    MemoryIndex memoryIndex(StorageAttachedIndex index);

    /**
     * Stands in for its flush. It is switched out, its last write has ended, and it stays in its table's view until the engine
     * has spilled or removed it.
     */
    void handOver();

    /** Marks the factory that a schema names to get such memtables, and that does not decide on the commit log. */
    interface Factory extends Memtable.Factory {}
}
