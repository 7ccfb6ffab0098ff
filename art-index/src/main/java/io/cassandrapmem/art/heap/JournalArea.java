package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;
import org.jspecify.annotations.Nullable;

/**
 * The circular buffer that holds a journal's records, and the two words that say which records need replay. A
 * <b>position</b> counts cache lines and never wraps; it is taken modulo the capacity to find the bytes.
 *
 * <p>The <b>floor</b> is the position at which replay starts: every change made by earlier records is durable in place.
 * The <b>mark</b> is the end of the newest record known to be durable. It is stored after the record is durable and
 * before the record is applied, and is never flushed explicitly. If replay ends before the mark, a durable record has
 * been damaged. If replay ends at or after the mark, an invalid record there is taken to be the torn record of a commit
 * that was never acknowledged.
 *
 * <p>Has no mutable state on the Java heap. The journal that owns the area serialises the writes to it.
 */
abstract class JournalArea {
    final Medium medium;
    final long capacityLines;
    private final long floorWord;
    private final long markWord;

    private JournalArea(Medium medium, long capacityBytes, long floorWord, long markWord) {
        this.medium = medium;
        this.capacityLines = capacityBytes / Layout.LINE_BYTES;
        this.floorWord = floorWord;
        this.markWord = markWord;
    }

    static JournalArea ring(Medium medium, int shard) {
        return new Ring(medium, shard);
    }

    static JournalArea log(Medium medium, long capacityBytes) {
        return new Log(medium, capacityBytes);
    }

    abstract void readPiece(long offset, byte[] into, int intoOffset, int length);

    abstract void writePiece(long offset, byte[] from, int fromOffset, int length);

    /** Makes the whole buffer durable, including bytes that a killed process wrote and never flushed. */
    abstract void persistAll();

    abstract String location();

    final long floor() {
        return CheckedWord.load(medium, floorWord);
    }

    /**
     * Stores and flushes the floor. On a file, the new floor is durable only after a sync, such as {@link #syncFloor}.
     */
    final void moveFloor(long position) {
        CheckedWord.storeForFlush(medium, floorWord, position);
        medium.flush(floorWord, Long.BYTES);
    }

    final void syncFloor() {
        medium.sync(floorWord, Long.BYTES);
    }

    final void mark(long position) {
        CheckedWord.store(medium, markWord, position);
    }

    /**
     * Writes records at a position. In a ring they are flushed on return. In the log, the caller must still sync them.
     */
    final void write(long position, byte[] bytes, int length) {
        inPieces(position * Layout.LINE_BYTES, bytes, 0, length, this::writePiece);
    }

    /** Redoes every record from the floor on, and returns the position after the last valid record. */
    final long replay(long nonce) {
        try {
            return replayRecords(nonce);
        } catch (InternalError fault) {
            throw MemoryFault.unreadable(location() + " or a place that it changes", fault);
        }
    }

    private long replayRecords(long nonce) {
        long floor = floor();
        long position = floor;
        for (RedoRecord record = read(position, nonce); record != null; record = read(position, nonce)) {
            if (position == floor) {
                // A killed process may have left the records readable but not durable. Persist them before the first is
                // redone, or a power loss now could keep part of a commit and lose its record.
                persistAll();
            }
            (record.isPointer() ? follow(record, RedoRecord.stampFor(nonce, position)) : record).replay(medium);
            position += record.lines();
        }
        PendingFault.raise();
        if (position < CheckedWord.load(medium, markWord)) {
            throw new HeapDamagedException(location(), "the record of an acknowledged commit is unreadable");
        }
        return position;
    }

    private @Nullable RedoRecord read(long position, long nonce) {
        long start = position * Layout.LINE_BYTES;
        return RedoRecord.read(
                (offset, into, intoOffset, length) ->
                        inPieces(start + offset, into, intoOffset, length, this::readPiece),
                RedoRecord.stampFor(nonce, position),
                capacityLines * Layout.LINE_BYTES);
    }

    /** Reads the large record that is stored in the pages that a pointer record lists. */
    private RedoRecord follow(RedoRecord pointer, long stamp) {
        RedoRecord record = RedoRecord.read(
                (offset, into, intoOffset, length) -> {
                    for (int done = 0; done < length; done += Layout.PAGE_BYTES) {
                        medium.read(
                                pointer.wordAddress(done / Layout.PAGE_BYTES),
                                into,
                                done,
                                Math.min(length - done, Layout.PAGE_BYTES));
                    }
                },
                stamp,
                (long) pointer.words() * Layout.PAGE_BYTES);
        if (record == null) {
            throw new HeapDamagedException(location(), "the pages of a large commit's record are unreadable");
        }
        return record;
    }

    /** Runs a read or a write of a range of the buffer, in two pieces if the range wraps around the end. */
    private void inPieces(long start, byte[] bytes, int offset, int length, RedoRecord.Source transfer) {
        long capacityBytes = capacityLines * Layout.LINE_BYTES;
        long at = start % capacityBytes;
        int first = (int) Math.min(length, capacityBytes - at);
        transfer.read(at, bytes, offset, first);
        if (first < length) {
            transfer.read(0, bytes, offset + first, length - first);
        }
    }

    private static final class Ring extends JournalArea {
        private final long start;

        Ring(Medium medium, int shard) {
            super(medium, Layout.RING_BYTES, Layout.ringFloor(shard), Layout.ringMark(shard));
            start = Layout.ring(shard);
        }

        @Override
        void readPiece(long offset, byte[] into, int intoOffset, int length) {
            medium.read(start + offset, into, intoOffset, length);
        }

        @Override
        void writePiece(long offset, byte[] from, int fromOffset, int length) {
            medium.write(start + offset, from, fromOffset, length);
            medium.flush(start + offset, length);
        }

        @Override
        void persistAll() {
            medium.flush(start, Layout.RING_BYTES);
        }

        @Override
        String location() {
            return medium.placeOf(start);
        }
    }

    private static final class Log extends JournalArea {
        Log(Medium medium, long capacityBytes) {
            super(medium, capacityBytes, Layout.LOG_FLOOR, Layout.LOG_MARK);
        }

        @Override
        void readPiece(long offset, byte[] into, int intoOffset, int length) {
            medium.log().read(offset, into, intoOffset, length);
        }

        @Override
        void writePiece(long offset, byte[] from, int fromOffset, int length) {
            medium.log().write(offset, from, fromOffset, length);
        }

        @Override
        void persistAll() {
            medium.log().sync();
        }

        @Override
        String location() {
            return medium.log().location();
        }
    }
}
