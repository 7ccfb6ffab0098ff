package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;
import org.jspecify.annotations.Nullable;

/**
 * The space that a journal's records go round, and the two words that say which of them count.
 *
 * <p>The <b>floor</b> is where replay starts: all that earlier records changed is durable. The <b>mark</b> is stored
 * after a record is durable and before it is applied, and is never flushed for its own sake. Replay that ends short of
 * it has met damage, and not merely the torn record of a commit that was never acknowledged.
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

    /** Makes every piece durable, including those that a killed process wrote and never flushed. */
    abstract void persistAll();

    abstract String location();

    final long floor() {
        return CheckedWord.load(medium, floorWord);
    }

    /** Flushes the floor; on a file the caller decides whether to {@link #syncFloor}. */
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

    /** A ring's bytes are durable on return; the log's need a sync. */
    final void write(long position, byte[] bytes, int length) {
        inPieces(position * Layout.LINE_BYTES, bytes, 0, length, this::writePiece);
    }

    /** Redoes every record above the floor, and returns the position after the last. */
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
                // Or a power loss now could keep a part of the commit and lose its record.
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
