package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;

/**
 * One shard's journal where a flush is all it takes. A commit flushes its new blocks, then its record, and is applied at
 * once. The words it changes are flushed later and together, when the floor moves, so that a counter or a bitmap which
 * every commit touches reaches the medium once in hundreds of commits.
 */
final class RingJournal implements Journal {
    private static final int MAX_RECORD_BYTES = Layout.RING_BYTES / 2;

    private final Medium medium;
    private final JournalArea ring;
    private final PagePool pool;
    private final FailStop fuse;
    private final long nonce;
    private final WordMap dirtyLines = new WordMap();
    private long floor;
    private long tail;

    RingJournal(JournalArea ring, PagePool pool, FailStop fuse, long nonce, long floor) {
        this.medium = ring.medium;
        this.ring = ring;
        this.pool = pool;
        this.fuse = fuse;
        this.nonce = nonce;
        this.floor = floor;
        this.tail = floor;
    }

    @Override
    public long append(WordMap words, WordMap blocks, Priority priority) {
        RedoRecord record = RedoRecord.of(words);
        record.stamp(RedoRecord.stampFor(nonce, tail));
        if (record.lengthBytes() <= MAX_RECORD_BYTES) {
            fuse.guard(() -> commit(record, record, blocks));
        } else {
            appendLarge(record, blocks, priority);
        }
        return tail;
    }

    /** Borrows free pages for a record that the ring cannot hold. Recovery reads them before it allocates anything. */
    private void appendLarge(RedoRecord record, WordMap blocks, Priority priority) {
        WordMap pages = new WordMap();
        try {
            for (int done = 0; done < record.lengthBytes(); done += Layout.PAGE_BYTES) {
                long page = Layout.page(pool.take(priority));
                int length = Math.min(record.lengthBytes() - done, Layout.PAGE_BYTES);
                pages.put(page, 0);
                medium.write(page, record.array(), done, length);
                PendingFault.raise();
                medium.flush(page, length);
            }
            RedoRecord pointer = RedoRecord.pointingTo(pages);
            if (pointer.lengthBytes() > MAX_RECORD_BYTES) {
                throw new HeapException("A commit of " + record.words() + " words is too large for the heap in "
                        + medium.location() + ". Split it.");
            }
            pointer.stamp(RedoRecord.stampFor(nonce, tail));
            fuse.guard(() -> commit(pointer, record, blocks));
            drain();
        } finally {
            for (int i = 0; i < pages.size() && !fuse.isBlown(); i++) {
                pool.give(Layout.pageOf(pages.address(i)));
            }
        }
    }

    private void commit(RedoRecord entry, RedoRecord record, WordMap blocks) {
        flushBlocks(blocks);
        if (tail + entry.lines() - floor > ring.capacityLines) {
            moveFloor();
        }
        ring.write(tail, entry.array(), entry.lengthBytes());
        tail += entry.lines();
        ring.mark(tail);
        record.applyWords(medium);
        for (int i = 0; i < record.words(); i++) {
            dirtyLines.put(record.wordAddress(i) & -Layout.LINE_BYTES, 0);
        }
    }

    /** A flush costs about the same whatever its length, so neighbours share one. */
    private void flushBlocks(WordMap blocks) {
        int next = 0;
        while (next < blocks.size()) {
            long start = blocks.address(next);
            long end = start + blocks.value(next++);
            while (next < blocks.size()
                    && blocks.address(next) >= end
                    && blocks.address(next) - end < Layout.LINE_BYTES) {
                end = blocks.address(next) + blocks.value(next++);
            }
            medium.flush(start, (int) (end - start));
        }
    }

    private void requireDirtyLinesReadable() {
        try {
            long loaded = 0;
            for (int i = 0; i < dirtyLines.size(); i++) {
                loaded ^= medium.getLong(dirtyLines.address(i));
            }
            PendingFault.raiseAfter(loaded);
        } catch (InternalError fault) {
            throw MemoryFault.unreadable("a line of " + medium.location() + " that was just written", fault);
        }
    }

    private void moveFloor() {
        requireDirtyLinesReadable();
        for (int i = 0; i < dirtyLines.size(); i++) {
            medium.flush(dirtyLines.address(i), Layout.LINE_BYTES);
        }
        dirtyLines.clear();
        ring.moveFloor(tail);
        floor = tail;
    }

    @Override
    public void await(long ticket) {
        // Appending was all there is to it.
    }

    @Override
    public long applied() {
        return tail;
    }

    /** A ring's records do not carry blocks, so replay would write an old record's words into whatever lies there now. */
    @Override
    public long release() {
        drain();
        return floor;
    }

    @Override
    public void drain() {
        if (floor < tail) {
            fuse.guard(this::moveFloor);
        }
    }
}
