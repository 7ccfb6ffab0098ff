package io.cassandrapmem.bench;

/** A thread-safe, ordered map that is stored in one directory. A put is atomic, and is flushed before it returns. */
interface Index extends AutoCloseable {
    int SHARDS = 16;

    /** Stores a value, which must not be zero. */
    void put(byte[] key, long value);

    /** Returns zero if the key is absent. */
    long get(byte[] key);

    @Override
    void close();
}
