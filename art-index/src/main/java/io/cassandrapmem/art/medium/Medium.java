package io.cassandrapmem.art.medium;

import io.cassandrapmem.art.HeapDamagedException;
import java.util.function.LongSupplier;

/**
 * A dense address space made of extents, which grows by whole segments and never shrinks.
 *
 * <p>No access may cross from one extent into the next, nor touch an extent's first {@link #EXTENT_HEAD_BYTES}. One that
 * lies outside the address space throws {@link HeapDamagedException}. Words are aligned and never torn. Any store may
 * become durable at any time; only {@link #flush} and {@link #sync} say when it must have.
 *
 * <p>An access that the device cannot serve throws {@link HeapDamagedException}, or leaves a {@link PendingFault}.
 */
public interface Medium extends AutoCloseable {
    int EXTENT_SHIFT = 22;
    int EXTENT_BYTES = 1 << EXTENT_SHIFT;
    /** The start of each extent belongs to whoever allocated it. */
    int EXTENT_HEAD_BYTES = 256;

    MediumKind kind();

    /** Names the heap in messages. */
    String location();

    /** Names the file and offset that hold an address, for messages. */
    String placeOf(long address);

    /** Where each segment begins, in ascending order. */
    int[] firstExtents();

    int extents();

    /** Ends the time in which the heap may still be refused. Before this call no store needs to reach its files. */
    void beginWriting();

    /** The same, for a caller that knows whether the heap had shut down before it was last left. */
    default void beginWriting(boolean closedCleanly) {
        beginWriting();
    }

    /** Says that every store is durable, and that only loads follow. */
    default void endWriting() {}

    /** Loads with acquire semantics. */
    long getLong(long address);

    /** Stores with release semantics. */
    void putLong(long address, long value);

    void read(long address, byte[] into, int offset, int length);

    void write(long address, byte[] from, int offset, int length);

    /** Writes cache lines back and fences. Does nothing on {@link MediumKind#FILE}. */
    void flush(long address, int length);

    /** Writes the pages of a range back. Does nothing except on {@link MediumKind#FILE}. */
    void sync(long address, int length);

    /** Writes every page back. Does nothing except on {@link MediumKind#FILE}. */
    void sync();

    /**
     * Makes {@link #extentsToCome} and {@link #grow} ask each time how many bytes to leave free on the file system. A medium
     * without segments makes its first one in any case. One that shares no file system ignores this.
     */
    default void leaveFree(LongSupplier bytes) {}

    /** How many more extents {@link #grow} can add while the segments stay within a limit and their file system. */
    int extentsToCome(long limitBytes);

    /**
     * Adds a segment, whole or not at all: a crash never leaves one that {@code format} has not finished. If it throws,
     * the medium is as it was. A crash after that may still leave the segment, formatted and empty.
     *
     * @param format runs once the new extents can be addressed; it flushes its stores, and the medium syncs them
     * @return false if there is no room, within the limit or on the file system
     */
    boolean grow(long limitBytes, Runnable format);

    /** The log that lies beside the segments. Used only on {@link MediumKind#FILE}, and to recover what was on one. */
    LogFile log();

    /** No access may be under way, or follow. */
    @Override
    void close();
}
