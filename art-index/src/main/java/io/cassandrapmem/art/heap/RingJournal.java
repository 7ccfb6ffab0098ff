package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;

/**
 * One shard's journal, for heaps in which a commit needs cache line flushes but no sync. A commit flushes its new
 * blocks, then flushes its record, and is applied at once. The words that commits change are flushed later and
 * together, when the floor moves. So a counter or a bitmap word that every commit changes is flushed only once in
 * hundreds of commits.
 *
 * <p>{@code floor <= tail} and {@code tail - floor <= capacity} always hold, and every record before {@code tail} is
 * flushed and applied. Not thread-safe: the shard's lock guards all state. Only {@link #await} and {@link #erase},
 * which do nothing, are called without that lock.
 */
final class RingJournal implements Journal {
    private static final int MAX_RECORD_BYTES = Layout.RING_BYTES / 2;

    private final Medium medium;
    private final JournalArea ring;
    private final PagePool pool;
    private final FailStop failStop;
    private final long nonce;
    /** The addresses of the cache lines that records since the floor have changed. The map's values are unused. */
    private final WordMap dirtyLines = new WordMap();

    private long floor;
    private long tail;

    RingJournal(JournalArea ring, PagePool pool, FailStop failStop, long nonce, long floor) {
        this.medium = ring.medium;
        this.ring = ring;
        this.pool = pool;
        this.failStop = failStop;
        this.nonce = nonce;
        this.floor = floor;
        this.tail = floor;
    }

    @Override
    public long append(WordMap words, WordMap blocks, Priority priority) {
        RedoRecord record = RedoRecord.of(words);
        record.stamp(RedoRecord.stampFor(nonce, tail));
        if (record.lengthBytes() <= MAX_RECORD_BYTES) {
            failStop.guard(() -> commit(record, record, blocks));
        } else {
            appendLarge(record, blocks, priority);
        }
        return tail;
    }

    /**
     * Commits a record that is too large for the ring. The record is written to pages borrowed from the pool, and the
     * ring gets a pointer to them. The pages stay free in the directory, which is safe because recovery reads them
     * before it allocates anything. They go back to the pool only once no replay can need them.
     */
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
            failStop.guard(() -> commit(pointer, record, blocks));
            drain();
        } finally {
            for (int i = 0; i < pages.size() && !failStop.hasFailed(); i++) {
                pool.give(Layout.pageOf(pages.address(i)));
            }
        }
    }

    /**
     * @param entry what is written to the ring: either {@code record} itself or a pointer to it
     * @param record the record whose words are applied
     */
    private void commit(RedoRecord entry, RedoRecord record, WordMap blocks) {
        assert entry.lengthBytes() <= MAX_RECORD_BYTES;
        flushBlocks(blocks);
        if (tail + entry.lines() - floor > ring.capacityLines) {
            moveFloor();
        }
        assert tail + entry.lines() - floor <= ring.capacityLines
                : "the entry would overwrite records that replay needs";
        ring.write(tail, entry.array(), entry.lengthBytes());
        tail += entry.lines();
        ring.mark(tail);
        record.applyWords(medium);
        for (int i = 0; i < record.words(); i++) {
            dirtyLines.put(record.wordAddress(i) & -Layout.LINE_BYTES, 0);
        }
    }

    /** Flushes the new blocks. A flush costs about the same whatever its length, so adjacent blocks share one flush. */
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

    /**
     * Loads each dirty line before it is flushed. A load of an unreadable line throws, whereas a flush of that line
     * would kill the process.
     */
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
        // Nothing to wait for: append returns only after the commit is flushed and applied.
    }

    @Override
    public long applied() {
        return tail;
    }

    /**
     * Moves the floor past all records. A ring's records do not carry blocks, so replay of an old record would write
     * its words into a reused block, and no later record would repair the block.
     */
    @Override
    public long prepareBlockReuse() {
        drain();
        return floor;
    }

    @Override
    public void erase() {
        // A ring's records carry no blocks.
    }

    @Override
    public void drain() {
        if (floor < tail) {
            failStop.guard(this::moveFloor);
        }
    }
}
