package io.cassandrapmem.memtable;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.store.Store;

/** An open heap, as the memtables in it see it. */
public interface Home {
    HeapSettings settings();

    Store store();

    Room room();

    /** Hears how long each write took. */
    void committed(long nanos);
}
