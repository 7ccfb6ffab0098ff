package io.cassandrapmem.overlay;

import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;

/** A memtable that is a lasting store: its rows stay there until they are spilled, truncated or dropped. */
public interface ResidentMemtable extends Memtable {
    /** Holds a write back while its heap is nearly full and being relieved. Called outside any write group. */
    Admission admit(PartitionUpdate update);

    /** Whether its writes are logged all the same, for CDC or archiving. */
    boolean keepsCommitLog();

    /** Durably gives up its rows, which are now in SSTables or unwanted. They stay readable until it is discarded. */
    void retire();

    /** Gives up its rows and their space, because the table is gone. */
    void drop();

    /** Marks the factory that a schema names to get such memtables, and that does not decide on the commit log. */
    interface Factory extends Memtable.Factory {}
}
