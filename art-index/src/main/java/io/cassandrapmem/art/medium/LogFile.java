package io.cassandrapmem.art.medium;

/** A preallocated file that is written sequentially. Not thread-safe: only one thread at a time may use it. */
public interface LogFile {
    /** Returns the name of the file, for messages. */
    String location();

    /** Returns the size of the file, or 0 if it does not exist. */
    long sizeBytes();

    /** Durably sets the size of the file and allocates all of its space. A size of 0 deletes the file. */
    void resize(long sizeBytes);

    void read(long position, byte[] into, int offset, int length);

    void write(long position, byte[] from, int offset, int length);

    /** Makes all earlier writes durable. */
    void sync();
}
