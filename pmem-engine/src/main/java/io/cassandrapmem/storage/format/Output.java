package io.cassandrapmem.storage.format;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.marshal.ByteArrayAccessor;
import org.apache.cassandra.db.marshal.ValueAccessor;
import org.apache.cassandra.db.rows.Cell;

/**
 * A growing byte array that is written front to back, in the encodings that {@link Input} reads. The first {@code size}
 * bytes are the content; the rest of the array may hold anything. Not thread-safe.
 */
public final class Output {
    static final VarHandle BIG_ENDIAN_LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

    static final VarHandle BIG_ENDIAN_INT = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
    private static final int DEFAULT_CAPACITY_BYTES = 128;
    private static final int MAX_VINT_BYTES = 10;

    private byte[] bytes;
    private int size;

    public Output() {
        this(DEFAULT_CAPACITY_BYTES);
    }

    public Output(int initialCapacityBytes) {
        bytes = new byte[initialCapacityBytes];
    }

    /** Writes the low eight bits. */
    public void writeByte(int value) {
        reserve(1);
        bytes[size++] = (byte) value;
    }

    /** Like {@link #writeBytes}, and faster for the many values that have at most eight bytes. */
    void writeMostlyShort(byte[] source, int offset, int length) {
        reserve(Math.max(length, Long.BYTES));
        if (length <= Long.BYTES && offset <= source.length - Long.BYTES) {
            // Copying one long is far cheaper than calling arraycopy. The surplus bytes land past the end of the
            // content.
            BIG_ENDIAN_LONG.set(bytes, size, (long) BIG_ENDIAN_LONG.get(source, offset));
        } else if (length > 0) {
            System.arraycopy(source, offset, bytes, size, length);
        }
        size += length;
    }

    /** Writes four bytes, big-endian. */
    void writeInt(int value) {
        reserve(Integer.BYTES);
        BIG_ENDIAN_INT.set(bytes, size, value);
        size += Integer.BYTES;
    }

    /** Writes eight bytes, big-endian. */
    public void writeLong(long value) {
        reserve(Long.BYTES);
        BIG_ENDIAN_LONG.set(bytes, size, value);
        size += Long.BYTES;
    }

    /** Writes LEB128: seven bits a byte, lowest first, with the top bit set on all bytes but the last. */
    public void writeUnsignedVInt(long value) {
        if ((value & ~0x7FL) == 0) {
            writeByte((int) value);
            return;
        }
        reserve(MAX_VINT_BYTES);
        long rest = value;
        for (; (rest & ~0x7FL) != 0; rest >>>= 7) {
            bytes[size++] = (byte) (rest | 0x80);
        }
        bytes[size++] = (byte) rest;
    }

    /** Writes the zigzag form, which is short for small values of either sign. */
    public void writeSignedVInt(long value) {
        writeUnsignedVInt((value << 1) ^ (value >> 63));
    }

    public void writeBytes(byte[] source, int offset, int length) {
        reserve(length);
        System.arraycopy(source, offset, bytes, size, length);
        size += length;
    }

    /** Writes a deletion time. {@link DeletionTime#LIVE} takes one byte, and any other takes about thirteen. */
    public void writeDeletionTime(DeletionTime deletion) {
        writeDeletionTime(deletion, 0);
    }

    public int size() {
        return size;
    }

    /** Returns the array whose first {@link #size} bytes are the content. A later write may replace the array. */
    public byte[] array() {
        return bytes;
    }

    /** Returns a copy of what has been written. */
    public byte[] toByteArray() {
        return Arrays.copyOf(bytes, size);
    }

    /** Returns a view of what has been written, without copying it. */
    ByteBuffer asBuffer() {
        return ByteBuffer.wrap(bytes, 0, size);
    }

    /** Writes a deletion time, with its timestamp as a difference from {@code baseTimestamp}. */
    void writeDeletionTime(DeletionTime deletion, long baseTimestamp) {
        if (deletion.isLive()) {
            writeByte(0);
            return;
        }
        writeUnsignedVInt(Math.min(deletion.localDeletionTime(), Cell.INVALID_DELETION_TIME) + 1);
        writeSignedVInt(deletion.markedForDeleteAt() - baseTimestamp);
    }

    <V> void writeValue(V value, ValueAccessor<V> accessor) {
        int length = accessor.size(value);
        reserve(length);
        accessor.copyTo(value, 0, bytes, ByteArrayAccessor.instance, size, length);
        size += length;
    }

    <V> void writeValueWithLength(V value, ValueAccessor<V> accessor) {
        writeUnsignedVInt(accessor.size(value));
        writeValue(value, accessor);
    }

    /** Discards what has been written since {@code position}. */
    public void truncate(int position) {
        assert position <= size : "the position is past the end of the content";
        size = position;
    }

    /** Replaces a byte that has already been written. */
    void setByte(int position, int value) {
        assert position < size : "the byte has not been written yet";
        bytes[position] = (byte) value;
    }

    /** Flips every bit written since {@code position}. */
    void invertFrom(int position) {
        assert position <= size : "the position is past the end of the content";
        for (int i = position; i < size; i++) {
            bytes[i] = (byte) ~bytes[i];
        }
    }

    private void reserve(int extraBytes) {
        if (extraBytes > bytes.length - size) {
            grow(extraBytes);
        }
    }

    private void grow(int extraBytes) {
        // Leave spare room after a large value, or the next few bytes would force another copy of the array.
        int needed = Math.addExact(size, Math.addExact(extraBytes, DEFAULT_CAPACITY_BYTES));
        bytes = Arrays.copyOf(bytes, Math.max(needed, 2 * bytes.length));
    }

    /** Writes a length and that many bytes. */
    public void writeSized(byte[] source, int offset, int length) {
        writeUnsignedVInt(length);
        writeBytes(source, offset, length);
    }

    public void writeSized(byte[] source) {
        writeSized(source, 0, source.length);
    }
}
