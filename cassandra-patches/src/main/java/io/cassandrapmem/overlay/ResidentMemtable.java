package io.cassandrapmem.overlay;

import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.memory.MemoryIndex;

/** A memtable that is a lasting store: its rows stay there until they are spilled, truncated or dropped. */
public interface ResidentMemtable extends Memtable {
    /** Holds a write back while its heap is nearly full and being relieved. Called outside any write group. */
    Admission admit(PartitionUpdate update);

    /** Whether its writes are logged all the same, for CDC or archiving. */
    boolean keepsCommitLog();

    /** Those of its table's legacy indexes, which hold the entries of rows in SSTables. */
    Iterable<Memtable> indexMemtables();

    /** What SAI searches in place of an index on the Java heap. */
    MemoryIndex memoryIndex(StorageAttachedIndex index);

    /** Durably gives up its rows, which have been spilled or are unwanted. They stay readable until it is discarded. */
    void retire(boolean spilled);

    /** Gives up its rows and their space, because the table is gone. */
    void drop();

    /** Marks the factory that a schema names to get such memtables, and that does not decide on the commit log. */
    interface Factory extends Memtable.Factory {}
}
