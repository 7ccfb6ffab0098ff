package io.cassandrapmem.node.table;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.storage.store.Store;

/** An open heap, as the memtables in it see it. */
public interface MemtableHeap {
    HeapSettings settings();

    Store store();

    WriteThrottle room();

    /** Hears how long each write took. */
    void committed(long nanos);
}
