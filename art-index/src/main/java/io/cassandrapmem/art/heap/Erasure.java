package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

/**
 * Overwrites with zeros every byte that belonged to a block which was freed before the erasure began. Such bytes lie in
 * free pages, in free blocks, in the unused end of a block that has been allocated again, and in the log.
 *
 * <p>Commits and reads go on meanwhile. The erasure stores only where an allocation could store, or where nothing is
 * ever read, so a crash at any point loses nothing. The pool and the allocators remember which pages are erased, and a
 * later erasure skips the pages in which no block has been freed since.
 *
 * <p>Not thread-safe: one thread runs an instance, once. Several instances may run at the same time.
 */
public final class Erasure {
    private static final byte[] ZEROS = new byte[Layout.PAGE_BYTES];

    private final Heap heap;
    private final Medium medium;
    private final Content content;
    private final Duration patience;
    private final byte[] copy = new byte[Layout.PAGE_BYTES];

    /** Knows how much of a block is in use, which the heap itself does not record. */
    public interface Content {
        /** Returns at least the length with which the block was allocated, or any greater length if in doubt. */
        int usedBytes(View view, long block);
    }

    /** @param patience how long to wait for a reader that can still reach a freed block */
    public Erasure(Heap heap, Content content, Duration patience) {
        this.heap = heap;
        this.medium = heap.medium();
        this.content = content;
        this.patience = patience;
    }

    /**
     * Returns once the zeros are durable.
     *
     * @param progress is told the size of each page that is done, and may throw to end the erasure
     * @throws HeapException if a reader outlasts the patience, or a page is damaged
     */
    public void run(LongConsumer progress) {
        for (int number = 0; number < heap.shardCount(); number++) {
            Shard shard = heap.shard(number);
            long ticket = shard.closeFreedBatch();
            await(() -> shard.tryReleaseUpTo(ticket));
        }
        int pages = heap.space.extents() * Layout.PAGES_PER_EXTENT;
        for (int next = 0; next < pages; next++) {
            int page = next;
            if (Layout.holdsBlocks(page, heap.shardCount())) {
                await(() -> tryErase(page));
            }
            progress.accept(Layout.PAGE_BYTES);
        }
        heap.failStop.requireWritable();
        heap.failStop.guard(() -> medium.sync());
        for (int number = 0; number < heap.shardCount(); number++) {
            heap.shard(number).journal.erase();
        }
    }

    private void await(BooleanSupplier attempt) {
        for (long startNanos = System.nanoTime(); !attempt.getAsBoolean(); heap.releaseFreed()) {
            if (System.nanoTime() - startNanos > patience.toNanos()) {
                throw new HeapException("Some freed space of the heap in " + medium.location() + " is not erased,"
                        + " because a long read still uses it. Try again when no repair, stream or snapshot runs.");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
    }

    /** Returns false if the page is between two owners. */
    private boolean tryErase(int page) {
        heap.failStop.requireWritable();
        PagePool pool = heap.space.pool;
        if (pool.isErased(page)) {
            return true;
        }
        // The pin keeps the heap mapped.
        try (Pin pin = heap.shard(0).pin()) {
            int owner = Layout.shardOf(pin.word(Layout.directoryWord(page)));
            if (owner >= 0) {
                return tryEraseOwned(heap.shard(owner), page);
            }
            return pool.tryErase(page, () -> zero(Layout.page(page), Layout.PAGE_BYTES));
        } catch (InternalError fault) {
            throw MemoryFault.unreadable(medium.placeOf(Layout.page(page)), fault);
        }
    }

    private boolean tryEraseOwned(Shard shard, int page) {
        if (shard.underLock(() -> shard.allocator.isErased(page))) {
            return true;
        }
        // Any wait for a disk happens here, and not under the shard's lock.
        medium.read(Layout.page(page), copy, 0, copy.length);
        PendingFault.raise();
        try (Pin pin = shard.pin()) {
            return shard.underLock(() -> shard.allocator.tryErase(page, (block, sizeBytes, isTaken) -> {
                int usedBytes = isTaken ? Math.min(content.usedBytes(pin, block), sizeBytes) : 0;
                zero(block + usedBytes, sizeBytes - usedBytes);
            }));
        }
    }

    /** Stores nothing if the range is zero already, so that a clean page of a file stays clean. */
    private void zero(long address, int length) {
        if (length == 0) {
            return;
        }
        medium.read(address, copy, 0, length);
        PendingFault.raise();
        if (!Arrays.equals(copy, 0, length, ZEROS, 0, length)) {
            medium.write(address, ZEROS, 0, length);
            PendingFault.raise();
            medium.flush(address, length);
        }
    }
}
