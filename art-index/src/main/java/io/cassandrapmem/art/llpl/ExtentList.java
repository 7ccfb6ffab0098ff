package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;

/** The root of a segment's pool: a count, the offset of each extent in the file, and a CRC of both, each a 64-bit word. */
final class ExtentList {
    /** Those of a device that is the whole address space. */
    private static final int MOST_EXTENTS = 1 << 21;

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
     * The offsets of the extents, all of which lie within the file.
     *
     * @param words gives the word at an offset of the file
     */
    static long[] require(Path file, LongUnaryOperator words, long fileBytes, long offset) {
        long[] offsets = read(words, fileBytes, offset);
        if (offsets.length == 0
                || LongStream.of(offsets).anyMatch(extent -> extent > fileBytes - Medium.EXTENT_BYTES)) {
            throw new HeapDamagedException(file.toString(), "its extent list is unreadable");
        }
        return offsets;
    }

    /** Empty if there is no list at that offset. */
    static long[] read(LongUnaryOperator words, long fileBytes, long offset) {
        boolean inside = offset > 0 && offset <= fileBytes - sizeBytes(1);
        long count = inside ? words.applyAsLong(offset) : 0;
        if (count <= 0 || count > (fileBytes - offset) / Long.BYTES - 2 || count > MOST_EXTENTS) {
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
