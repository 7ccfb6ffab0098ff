package io.cassandrapmem.overlay;

import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;

/** A memtable that stores its rows in a heap, and so may have to delay a write. Implementations must be thread-safe. */
public interface ThrottledMemtable extends Memtable {
    /**
     * Reserves heap space for an update. Blocks while the heap is nearly full and space is being reclaimed. Called
     * through {@link Hooks#admit}, on the writing thread, outside any write group.
     */
    SpaceReservation admit(PartitionUpdate update);
}
