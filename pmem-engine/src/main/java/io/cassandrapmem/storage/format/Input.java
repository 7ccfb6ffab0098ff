package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Reads what an {@link Output} wrote from a part of an array. No read leaves that part: one that would throws a
 * {@link FormatException}. Not thread-safe.
 */
public final class Input {
    private static final int LARGE_ARRAY_BYTES = 32 << 10;
    private static final int SMALL_PART = 8;

    private final byte[] bytes;
    private final int start;
    private final int end;
    private int position;

    public Input(byte[] bytes, int offset, int length) {
        if (offset < 0 || length < 0 || length > bytes.length - offset) {
            throw new FormatException(
                    length + " bytes at offset " + offset + " do not lie within the " + bytes.length + " given");
        }
        this.bytes = bytes;
        this.start = offset;
        this.end = offset + length;
        this.position = offset;
    }

    /** Returns the next byte, from 0 to 255. */
    public int readByte() {
        if (position == end) {
            throw malformed("the data ends early");
        }
        return bytes[position++] & 0xFF;
    }

    public long readLong() {
        skip(Long.BYTES);
        return (long) Output.BIG_ENDIAN_LONG.get(bytes, position - Long.BYTES);
    }

    public long readUnsignedVInt() {
        int first = readByte();
        return first < 0x80 ? first : readLongVInt(first);
    }

    public long readSignedVInt() {
        long zigzag = readUnsignedVInt();
        return (zigzag >>> 1) ^ -(zigzag & 1);
    }

    /**
     * Reads a number of bytes, or of items that take at least one byte each, that are still to come. It is at most
     * {@link #remaining()}, so it is safe to allocate by.
     */
    public int readLength() {
        return checkedLength(readUnsignedVInt());
    }

    /** Reads a length, and copies that many bytes. */
    public byte[] readSized() {
        int length = readLength();
        skip(length);
        return Arrays.copyOfRange(bytes, position() - length, position());
    }

    public void skip(int lengthBytes) {
        position += checkedLength(lengthBytes);
    }

    public DeletionTime readDeletionTime() {
        return readDeletionTime(0);
    }

    /** The index of the next byte in the whole array, not in the part that is being read. */
    public int position() {
        return position;
    }

    public int remaining() {
        return end - position;
    }

    /** Throws unless everything has been read. */
    void expectEnd() {
        if (position != end) {
            throw malformed(remaining() + " bytes are left over");
        }
    }

    DeletionTime readDeletionTime(long baseTimestamp) {
        long code = readUnsignedVInt();
        if (code == 0) {
            return DeletionTime.LIVE;
        }
        long localDeletionTime = checkedDeletionTime(code - 1);
        return DeletionTime.build(baseTimestamp + readSignedVInt(), localDeletionTime);
    }

    /**
     * Returns the next bytes as a view of the array. A small part of a large array is copied instead: callers keep many
     * clusterings and small cells, and a view would keep the whole of each one's row in memory.
     */
    ByteBuffer readValue(int lengthBytes) {
        skip(lengthBytes);
        if (lengthBytes == 0) {
            return ByteBufferUtil.EMPTY_BYTE_BUFFER;
        }
        return bytes.length > LARGE_ARRAY_BYTES && lengthBytes < bytes.length / SMALL_PART
                ? ByteBuffer.wrap(Arrays.copyOfRange(bytes, position - lengthBytes, position))
                : ByteBuffer.wrap(bytes, position - lengthBytes, lengthBytes);
    }

    int checkedLength(long length) {
        if (length < 0 || length > remaining()) {
            throw malformed("a length of " + length + " exceeds the " + remaining() + " bytes left");
        }
        return (int) length;
    }

    long checkedDeletionTime(long seconds) {
        if (seconds < 0 || seconds > Cell.INVALID_DELETION_TIME) {
            throw malformed("the deletion time " + seconds + " is out of range");
        }
        return seconds;
    }

    FormatException malformed(String problem) {
        return new FormatException("Malformed at byte " + (position - start) + " of " + (end - start) + ": " + problem);
    }

    private long readLongVInt(int first) {
        long value = first & 0x7F;
        for (int shift = 7; ; shift += 7) {
            int next = readByte();
            if (shift == 63 && next > 1) {
                throw malformed("a number has more than 64 bits");
            }
            value |= (long) (next & 0x7F) << shift;
            if (next < 0x80) {
                return value;
            }
        }
    }
}
