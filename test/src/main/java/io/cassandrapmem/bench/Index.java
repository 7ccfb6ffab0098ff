package io.cassandrapmem.bench;

/** A thread-safe, ordered map in one directory, whose puts are atomic and flushed when they return. */
interface Index extends AutoCloseable {
    int SHARDS = 16;

    /** Stores a value, which must not be zero. */
    void put(byte[] key, long value);

    /** Returns zero if the key is absent. */
    long get(byte[] key);

    @Override
    void close();
}
