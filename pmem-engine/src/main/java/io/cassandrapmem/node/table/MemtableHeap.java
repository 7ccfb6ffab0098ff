package io.cassandrapmem.node.table;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.storage.store.CommitQueue;
import io.cassandrapmem.storage.store.Store;

/** What a memtable needs of the open heap that holds its generation. Implementations are thread-safe. */
public interface MemtableHeap {
    HeapSettings settings();

    Store store();

    WriteThrottle throttle();

    CommitQueue commitQueue();

    /** Records the duration of one successful write, for the metrics. */
    void recordWriteNanos(long nanos);
}
