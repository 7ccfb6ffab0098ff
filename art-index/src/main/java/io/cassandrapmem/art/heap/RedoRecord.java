package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.medium.Medium;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The redo record of one commit. A ring and the log use the same format. A record starts on a cache line, and journal
 * positions count cache lines.
 *
 * <pre>
 *  0  stamp: the position, mixed with the nonce of the open
 *  8  CRC of everything from byte 12, mixed with the stamp
 * 12  length in bytes          16  number of words          20  number of blocks, or -1
 * 24  for each word: its address and its sealed value
 *     for each block (log only): its address, its length (4 bytes), its bytes
 * </pre>
 *
 * If the number of blocks is -1, the record is a pointer: the addresses of its words are those of the pages that hold
 * the real record.
 *
 * <p>Not thread-safe. One thread builds and stamps a record, which never changes afterwards. The log's lock publishes a
 * record to the thread that writes and applies it.
 */
final class RedoRecord {
    static final int HEADER_BYTES = 24;
    private static final int STAMP = 0;
    private static final int CRC = 8;
    private static final int LENGTH = 12;
    private static final int WORDS = 16;
    private static final int BLOCKS = 20;
    private static final int WORD_BYTES = 16;
    private static final int BLOCK_HEADER_BYTES = 12;
    private static final int POINTER = -1;
    private static final WordMap NONE = new WordMap();

    private final ByteBuffer bytes;

    private RedoRecord(int lengthBytes) {
        bytes = ByteBuffer.allocate(lengthBytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** The bytes from which a record is read. Offset 0 is the start of the record. */
    interface Source {
        void read(long offset, byte[] into, int intoOffset, int length);
    }

    static long sizeBytes(WordMap words, WordMap blocks) {
        long size = HEADER_BYTES + (long) words.size() * WORD_BYTES;
        for (int i = 0; i < blocks.size(); i++) {
            size += BLOCK_HEADER_BYTES + blocks.value(i);
        }
        return size;
    }

    static RedoRecord of(WordMap words) {
        RedoRecord record = withWords(words, NONE);
        return record.finish();
    }

    /** A record that also carries the bytes of new blocks, given by address and length. */
    static RedoRecord of(WordMap words, WordMap blocks, Medium medium) {
        RedoRecord record = withWords(words, blocks);
        ByteBuffer bytes = record.bytes;
        for (int i = 0; i < blocks.size(); i++) {
            int length = (int) blocks.value(i);
            bytes.putLong(blocks.address(i)).putInt(length);
            medium.read(blocks.address(i), record.array(), bytes.position(), length);
            bytes.position(bytes.position() + length);
        }
        return record.finish();
    }

    static RedoRecord pointingTo(WordMap pages) {
        RedoRecord record = withWords(pages, NONE);
        record.bytes.putInt(BLOCKS, POINTER);
        return record.finish();
    }

    private static RedoRecord withWords(WordMap words, WordMap blocks) {
        RedoRecord record = new RedoRecord(Math.toIntExact(sizeBytes(words, blocks)));
        ByteBuffer bytes = record.bytes;
        bytes.position(LENGTH).putInt(bytes.capacity()).putInt(words.size()).putInt(blocks.size());
        for (int i = 0; i < words.size(); i++) {
            bytes.putLong(words.address(i)).putLong(CheckedWord.seal(words.address(i), words.value(i)));
        }
        return record;
    }

    private RedoRecord finish() {
        bytes.putInt(CRC, crc());
        return this;
    }

    /**
     * Returns the record at the start of a source, or null unless a complete, valid record with this stamp is there.
     */
    static @Nullable RedoRecord read(Source source, long stamp, long maxBytes) {
        RedoRecord header = new RedoRecord(HEADER_BYTES);
        source.read(0, header.array(), 0, HEADER_BYTES);
        int length = header.bytes.getInt(LENGTH);
        if (header.bytes.getLong(STAMP) != stamp || length < HEADER_BYTES || length > maxBytes) {
            return null;
        }
        RedoRecord record = new RedoRecord(length);
        source.read(0, record.array(), 0, length);
        return record.bytes.getInt(CRC) == (record.crc() ^ mix(stamp)) && record.isWellFormed() ? record : null;
    }

    static long stampFor(long nonce, long position) {
        return CheckedWord.hash(nonce) + position;
    }

    /**
     * Binds the record to its position in the journal. Call it exactly once, as the last step of building the record.
     * The stamp is mixed into the finished CRC, so that the log does not compute a CRC under its lock.
     */
    void stamp(long stamp) {
        bytes.putLong(STAMP, stamp).putInt(CRC, bytes.getInt(CRC) ^ mix(stamp));
    }

    byte[] array() {
        return bytes.array();
    }

    int lengthBytes() {
        return bytes.capacity();
    }

    int lines() {
        return (lengthBytes() + Layout.LINE_BYTES - 1) / Layout.LINE_BYTES;
    }

    boolean isPointer() {
        return bytes.getInt(BLOCKS) == POINTER;
    }

    int words() {
        return bytes.getInt(WORDS);
    }

    long wordAddress(int index) {
        return bytes.getLong(HEADER_BYTES + index * WORD_BYTES);
    }

    void applyWords(Medium medium) {
        for (int i = 0; i < words(); i++) {
            medium.putLong(wordAddress(i), bytes.getLong(HEADER_BYTES + i * WORD_BYTES + Long.BYTES));
        }
    }

    /** Redoes the commit, and flushes what it wrote. */
    void replay(Medium medium) {
        int offset = HEADER_BYTES + words() * WORD_BYTES;
        while (offset < lengthBytes()) {
            long address = bytes.getLong(offset);
            int length = bytes.getInt(offset + Long.BYTES);
            medium.write(address, array(), offset + BLOCK_HEADER_BYTES, length);
            medium.flush(address, length);
            offset += BLOCK_HEADER_BYTES + length;
        }
        applyWords(medium);
        for (int i = 0; i < words(); i++) {
            medium.flush(wordAddress(i), Long.BYTES);
        }
    }

    private boolean isWellFormed() {
        if (words() < 0) {
            return false;
        }
        long offset = HEADER_BYTES + (long) words() * WORD_BYTES;
        for (int block = 0; block < bytes.getInt(BLOCKS); block++) {
            int length = offset + BLOCK_HEADER_BYTES <= lengthBytes() ? bytes.getInt((int) offset + Long.BYTES) : 0;
            if (length <= 0) {
                return false;
            }
            offset += BLOCK_HEADER_BYTES + (long) length;
        }
        return offset == lengthBytes() && IntStream.range(0, words()).allMatch(i -> wordAddress(i) % Long.BYTES == 0);
    }

    private int crc() {
        CRC32C crc = new CRC32C();
        crc.update(array(), LENGTH, lengthBytes() - LENGTH);
        return (int) crc.getValue();
    }

    private static int mix(long stamp) {
        return (int) (CheckedWord.hash(stamp) >>> Integer.SIZE);
    }
}
