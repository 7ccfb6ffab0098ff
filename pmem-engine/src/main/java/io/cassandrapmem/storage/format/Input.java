package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Reads the encodings of {@link Output} from a range of a byte array. A read that would pass the end of the range
 * throws {@link FormatException}, so {@code start <= position <= end} always holds. Not thread-safe.
 */
public final class Input {
    private static final int LARGE_ARRAY_BYTES = 32 << 10;
    private static final int SMALL_PART_DIVISOR = 8;

    private byte[] bytes;
    private int start;
    private int end;
    private int position;

    public Input(byte[] bytes, int offset, int length) {
        moveTo(bytes, offset, length);
    }

    /** Continues with another range. */
    void moveTo(byte[] bytes, int offset, int length) {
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
     * Reads the length of the data that follows: a number of bytes, or a number of items of at least one byte each. The
     * result is at most {@link #remaining()}, so it is safe to use as the size of an allocation.
     */
    public int readLength() {
        return checkedLength(readUnsignedVInt());
    }

    /** Reads a length, and returns a copy of that many bytes. */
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

    /** Returns the index of the next byte, counted from the start of the array and not from the start of the range. */
    public int position() {
        return position;
    }

    byte[] array() {
        return bytes;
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

    /** Reads a deletion time whose timestamp is stored as a difference from {@code baseTimestamp}. */
    DeletionTime readDeletionTime(long baseTimestamp) {
        long code = readUnsignedVInt();
        if (code == 0) {
            return DeletionTime.LIVE;
        }
        long localDeletionTime = checkedDeletionTime(code - 1);
        return DeletionTime.build(baseTimestamp + readSignedVInt(), localDeletionTime);
    }

    /**
     * Returns the next bytes as a view of the array, or as a copy if they are a small part of a large array. Callers
     * retain many clusterings and small cells, and each view would keep its whole array on the Java heap.
     */
    ByteBuffer readValue(int lengthBytes) {
        skip(lengthBytes);
        if (lengthBytes == 0) {
            return ByteBufferUtil.EMPTY_BYTE_BUFFER;
        }
        return bytes.length > LARGE_ARRAY_BYTES && lengthBytes < bytes.length / SMALL_PART_DIVISOR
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

    /** Reads the rest of a number that takes several bytes, given its first byte. */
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
