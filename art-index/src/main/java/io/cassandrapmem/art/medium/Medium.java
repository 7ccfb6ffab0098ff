package io.cassandrapmem.art.medium;

import io.cassandrapmem.art.HeapDamagedException;
import java.util.BitSet;
import java.util.function.DoubleConsumer;
import java.util.function.LongSupplier;

/**
 * The storage under a heap: a dense address space made of fixed-size extents. It grows by whole segments and never
 * shrinks.
 *
 * <p>No access may cross from one extent into the next, or touch the first {@link #EXTENT_HEAD_BYTES} of an extent. An
 * access outside the address space throws {@link HeapDamagedException}. Words are aligned and never torn. Any store may
 * become durable at any time, in any order; only {@link #flush} and {@link #sync} guarantee that a store is durable.
 *
 * <p>An access that the device cannot serve either throws {@link HeapDamagedException} or leaves a
 * {@link PendingFault}.
 */
public interface Medium extends AutoCloseable {
    int EXTENT_SHIFT = 22;
    int EXTENT_BYTES = 1 << EXTENT_SHIFT;
    /** The number of bytes at the start of each extent that are reserved for the allocator of the extent (PMDK). */
    int EXTENT_HEAD_BYTES = 256;

    /** The unit of {@link #absentParts}. */
    int PART_BYTES = 32 << 10;

    MediumKind kind();

    /** Returns the name of the heap, for messages. */
    String location();

    /** Returns the file and offset that hold an address, for messages. */
    String placeOf(long address);

    /** Returns the number of each segment's first extent, in ascending order. */
    int[] firstExtents();

    /** Returns the number of extents in the address space, or 0 if there is no segment yet. */
    int extents();

    /**
     * Tells the medium that the heap has passed the checks that could refuse to open it. A store made before this call
     * need not reach the files.
     */
    void beginWriting();

    /**
     * As {@link #beginWriting()}, for a caller that knows how the heap was left.
     *
     * @param closedCleanly true if the last process that wrote to the heap shut it down
     */
    default void beginWriting(boolean closedCleanly) {
        beginWriting();
    }

    /** Tells the medium that every store is durable and that only loads will follow. */
    default void endWriting() {}

    /** Loads with acquire semantics. */
    long getLong(long address);

    /** Stores with release semantics. */
    void putLong(long address, long value);

    void read(long address, byte[] into, int offset, int length);

    void write(long address, byte[] from, int offset, int length);

    /** Writes back the cache lines of a range, then fences. Does nothing on {@link MediumKind#FILE}. */
    void flush(long address, int length);

    /** Writes the pages of a range back. Does nothing except on {@link MediumKind#FILE}. */
    void sync(long address, int length);

    /** Writes every page back. Does nothing except on {@link MediumKind#FILE}. */
    void sync();

    /**
     * Like {@link #sync()}, and reports the progress if the medium syncs in pieces.
     *
     * @param progress is called after each piece with the share of the medium that is done, from 0 to 1
     */
    default void sync(DoubleConsumer progress) {
        sync();
    }

    /**
     * Returns which parts of an extent a load would have to read from a disk. Bit n stands for the
     * {@link #PART_BYTES} from n times that size on. No bit is set except on {@link MediumKind#FILE}.
     */
    default BitSet absentParts(int extent) {
        return new BitSet();
    }

    /**
     * Starts to read a range from the disk into memory, and does not wait. Does nothing except on
     * {@link MediumKind#FILE}.
     */
    default void prefetch(long address, int length) {}

    /** Returns how often a load or a store of the calling thread has waited for a disk, in this medium or elsewhere. */
    default long diskWaitsOfThread() {
        return 0;
    }

    /**
     * Sets the number of bytes to leave free on the file system. {@link #extentsToCome} and {@link #grow} query the
     * supplier on every call. A medium without segments creates its first segment even if that leaves less free. A
     * medium that is not on a shared file system ignores this setting.
     */
    default void leaveFree(LongSupplier bytes) {}

    /**
     * Returns how many more extents {@link #grow} can add before the segments together exceed {@code limitBytes} or the
     * room on their file system.
     */
    int extentsToCome(long limitBytes);

    /**
     * Adds a segment atomically: a crash never leaves a segment on which {@code format} has not finished. If this
     * method throws, the medium is unchanged, but a later crash may still leave the new segment behind, formatted and
     * empty.
     *
     * @param format runs once the new extents can be addressed; it must flush its stores, and the medium then syncs
     *     them
     * @return true if a segment was added; false if there is no room within the limit or on the file system
     */
    boolean grow(long limitBytes, Runnable format);

    /**
     * Returns the log file that is stored beside the segments. The log is used only on {@link MediumKind#FILE}, and to
     * recover a heap that was last written on that kind of medium.
     */
    LogFile log();

    /** Releases the medium. No access may be in progress, and none may follow. */
    @Override
    void close();
}
