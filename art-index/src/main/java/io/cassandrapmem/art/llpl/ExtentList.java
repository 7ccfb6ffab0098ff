package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;

/**
 * Encodes and decodes the root object of a segment's pool: the number of extents, the file offset of each extent, and a
 * CRC of the number and the offsets. Each field is a 64-bit word.
 */
final class ExtentList {
    /** The number of extents in a device that fills the whole address space of 8 TiB. */
    private static final int MAX_EXTENTS = 1 << 21;

    private static final long[] NONE = {};

    private ExtentList() {}

    static int sizeBytes(int extents) {
        return (extents + 2) * Long.BYTES;
    }

    static byte[] encode(long[] offsets) {
        ByteBuffer list = ByteBuffer.allocate(sizeBytes(offsets.length)).order(ByteOrder.LITTLE_ENDIAN);
        list.putLong(offsets.length);
        LongStream.of(offsets).forEach(list::putLong);
        CRC32C crc = new CRC32C();
        crc.update(list.array(), 0, list.position());
        return list.putLong(crc.getValue()).array();
    }

    /**
     * Returns the file offsets of the extents in the list at {@code offset}.
     *
     * @param words returns the word at a file offset
     * @throws HeapDamagedException if there is no valid list, or an extent does not lie wholly within the file
     */
    static long[] require(Path file, LongUnaryOperator words, long fileBytes, long offset) {
        long[] offsets = read(words, fileBytes, offset);
        if (offsets.length == 0
                || LongStream.of(offsets).anyMatch(extent -> extent > fileBytes - Medium.EXTENT_BYTES)) {
            throw new HeapDamagedException(file.toString(), "its extent list is unreadable");
        }
        return offsets;
    }

    /** Returns the file offsets of the extents, or an empty array if there is no valid list at {@code offset}. */
    static long[] read(LongUnaryOperator words, long fileBytes, long offset) {
        boolean inside = offset > 0 && offset <= fileBytes - sizeBytes(1);
        long count = inside ? words.applyAsLong(offset) : 0;
        if (count <= 0 || count > (fileBytes - offset) / Long.BYTES - 2 || count > MAX_EXTENTS) {
            return NONE;
        }
        long[] offsets = LongStream.rangeClosed(1, count)
                .map(index -> words.applyAsLong(offset + index * Long.BYTES))
                .takeWhile(extent -> extent > 0)
                .toArray();
        int crcAt = sizeBytes(offsets.length) - Long.BYTES;
        return offsets.length == count
                        && words.applyAsLong(offset + crcAt)
                                == ByteBuffer.wrap(encode(offsets))
                                        .order(ByteOrder.LITTLE_ENDIAN)
                                        .getLong(crcAt)
                ? offsets
                : NONE;
    }
}
