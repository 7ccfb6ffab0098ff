package io.cassandrapmem.art.medium;

import io.cassandrapmem.art.HeapException;

/** The log of a medium that has no place for a file. Its size is always 0. Immutable. */
public final class NoLog implements LogFile {
    private final String location;

    /** @param location where the heap is, for messages */
    public NoLog(String location) {
        this.location = location;
    }

    @Override
    public String location() {
        return location;
    }

    @Override
    public long sizeBytes() {
        return 0;
    }

    @Override
    public void resize(long sizeBytes) {
        if (sizeBytes > 0) {
            throw refusal();
        }
    }

    @Override
    public void read(long position, byte[] into, int offset, int length) {
        throw refusal();
    }

    @Override
    public void write(long position, byte[] from, int offset, int length) {
        throw refusal();
    }

    @Override
    public void sync() {
        throw refusal();
    }

    private HeapException refusal() {
        return new HeapException("A heap on " + location + " has no log.");
    }
}
