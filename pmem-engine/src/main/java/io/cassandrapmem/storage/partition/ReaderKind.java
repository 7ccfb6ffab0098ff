package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Lease;
import io.cassandrapmem.art.heap.Pin;

/** The kind of caller that reads a partition. It decides whether the read's lease is revoked when idle. */
enum ReaderKind {
    /** A query. Cassandra does not close every query's iterator, so the lease of an idle iterator is revoked. */
    CLIENT,
    /**
     * A spill, stream, export or repair. It may wait indefinitely for a disk or a peer, and always closes its iterator,
     * so its lease is never revoked.
     */
    BACKGROUND;

    Lease lease(Pin pin) {
        return this == CLIENT ? pin.lease() : pin.irrevocableLease();
    }
}
