package io.cassandrapmem.node.table;

import io.cassandrapmem.overlay.SpaceReservation;
import org.apache.cassandra.db.partitions.PartitionUpdate;

/** Keeps writes from outrunning whatever makes room in their heap. */
public interface WriteThrottle {
    /** Returns once an update can be expected to fit, or waiting would not help. */
    SpaceReservation admit(PartitionUpdate update);

    /** Whether a small update needs no admission. */
    boolean isAmple();

    /** Hears of each write that did not fit. */
    void refused(String problem);
}
