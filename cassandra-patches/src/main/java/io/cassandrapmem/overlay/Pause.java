package io.cassandrapmem.overlay;

/** Keeps the engine from purging a table, and from absorbing its SSTables, until it is closed. */
public interface Pause extends AutoCloseable {
    Pause NONE = () -> {};

    @Override
    void close();
}
