package io.cassandrapmem.overlay;

/** While a pause is open, the engine does not purge the table or absorb its SSTables. Any thread may close a pause. */
public interface Pause extends AutoCloseable {
    Pause NONE = () -> {};

    @Override
    void close();
}
