package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Lease;
import io.cassandrapmem.art.heap.Pin;

/** Who reads a partition, which decides how long its rows may lie unread. */
enum ReaderKind {
    /** A query. Cassandra does not close all of their iterators, so one that lies unused loses its view. */
    CLIENT,
    /** A spill, a stream, an export or a repair. It may wait for a disk or a peer for any time, and always closes its iterator. */
    BACKGROUND;

    Lease lease(Pin pin) {
        return this == CLIENT ? pin.lease() : pin.irrevocableLease();
    }
}
