package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Output.BIG_ENDIAN_INT;
import static io.cassandrapmem.storage.format.Output.BIG_ENDIAN_LONG;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * The rows of a response in the form that the native protocol sends. Each value is a four-byte length followed by that
 * many bytes, or a length of -1 for null. The array has room for the response's head before the first row, so that the
 * rows need not be copied to follow the head.
 *
 * <p>Not thread-safe.
 */
final class ResponseBuffer {
    /** Enough for the head of a result without warnings and without the columns' names. */
    private static final int HEAD_ROOM_BYTES = 16;
    /**
     * A value of up to this size is copied as two longs, which is far cheaper than calling {@code arraycopy}. The
     * surplus bytes land past the end of the content.
     */
    private static final int SHORT_BYTES = 2 * Long.BYTES;

    private final int[] sources;
    /** The value of each partition key column, padded so that a short value can be copied as two longs. */
    private final byte[][] keyParts;

    private final int[] keyLengths;

    private byte[] bytes;
    private int end = HEAD_ROOM_BYTES;

    /** @param sources see {@link Projection#sources} */
    ResponseBuffer(int[] sources, ByteBuffer[] key, int expectedBytes) {
        this.sources = sources;
        this.keyParts = new byte[key.length][];
        this.keyLengths = new int[key.length];
        for (int part = 0; part < key.length; part++) {
            keyLengths[part] = key[part].remaining();
            keyParts[part] = new byte[Math.max(keyLengths[part], SHORT_BYTES)];
            ByteBufferUtil.copyBytes(key[part], key[part].position(), keyParts[part], 0, keyLengths[part]);
        }
        this.bytes = new byte[HEAD_ROOM_BYTES + expectedBytes];
    }

    /** Adds a row, given the place of each slot's value in the array {@code row}. A negative length stands for null. */
    void addRow(byte[] row, int[] offsets, int[] lengths) {
        int at = end;
        for (int source : sources) {
            at = source < 0
                    ? write(at, keyParts[~source], 0, keyLengths[~source])
                    : write(at, row, offsets[source], lengths[source]);
        }
        end = at;
    }

    /** Returns the rows, after {@code headBytes} that the caller fills. The result may share this object's array. */
    ByteBuffer afterHead(int headBytes) {
        int rowBytes = end - HEAD_ROOM_BYTES;
        if (headBytes <= HEAD_ROOM_BYTES) {
            return ByteBuffer.wrap(bytes, HEAD_ROOM_BYTES - headBytes, headBytes + rowBytes);
        }
        byte[] moved = new byte[headBytes + rowBytes];
        System.arraycopy(bytes, HEAD_ROOM_BYTES, moved, headBytes, rowBytes);
        return ByteBuffer.wrap(moved);
    }

    /** Writes one value at a position, and returns the position after the value. */
    private int write(int at, byte[] from, int offset, int length) {
        int start = at + Integer.BYTES;
        byte[] to = bytes;
        if (length <= SHORT_BYTES && offset <= from.length - SHORT_BYTES && start <= to.length - SHORT_BYTES) {
            BIG_ENDIAN_INT.set(to, at, length);
            BIG_ENDIAN_LONG.set(to, start, (long) BIG_ENDIAN_LONG.get(from, offset));
            if (length > Long.BYTES) {
                BIG_ENDIAN_LONG.set(to, start + Long.BYTES, (long) BIG_ENDIAN_LONG.get(from, offset + Long.BYTES));
            }
        } else {
            writeAnyLength(at, from, offset, length);
        }
        return start + Math.max(length, 0);
    }

    private void writeAnyLength(int at, byte[] from, int offset, int length) {
        int neededBytes = Math.addExact(at + Integer.BYTES, Math.max(length, 0));
        if (neededBytes > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(neededBytes, 2 * bytes.length));
        }
        BIG_ENDIAN_INT.set(bytes, at, length);
        if (length > 0) {
            System.arraycopy(from, offset, bytes, at + Integer.BYTES, length);
        }
    }
}
