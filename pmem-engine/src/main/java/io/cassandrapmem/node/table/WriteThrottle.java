package io.cassandrapmem.node.table;

import io.cassandrapmem.overlay.SpaceReservation;
import org.apache.cassandra.db.partitions.PartitionUpdate;

/**
 * Slows writes to a nearly full heap, so that they do not use space faster than spills and maintenance free it.
 * Implementations are thread-safe.
 */
public interface WriteThrottle {
    /**
     * Blocks until the update can be expected to fit, or until further waiting would not help. The caller closes the
     * reservation after the write.
     */
    SpaceReservation admit(PartitionUpdate update);

    /** Whether the heap has so much free space that a small update may skip {@link #admit}. */
    boolean hasAmpleRoom();

    /** Counts and logs a write that did not fit. */
    void refused(String problem);
}
