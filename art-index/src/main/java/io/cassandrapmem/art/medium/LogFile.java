package io.cassandrapmem.art.medium;

/** A preallocated file that is written sequentially. One thread at a time uses it. */
public interface LogFile {
    String location();

    /** Zero if the file does not exist. */
    long sizeBytes();

    /** Gives the file this size, durably and with all its space allocated. Zero deletes it. */
    void resize(long sizeBytes);

    void read(long position, byte[] into, int offset, int length);

    void write(long position, byte[] from, int offset, int length);

    void sync();
}
