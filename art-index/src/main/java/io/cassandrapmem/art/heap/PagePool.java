package io.cassandrapmem.art.heap;

import java.util.BitSet;
import java.util.function.BooleanSupplier;
import java.util.function.IntPredicate;
import javax.annotation.concurrent.GuardedBy;

/**
 * The pages that no shard owns. Some of them are a reserve that only commits of a higher {@link Priority} may take.
 *
 * <p>Thread-safe. This object's monitor guards the set of free pages. The two counts are written under the monitor and
 * read without it; under the monitor, {@code freePages} equals the size of the set. The {@link Supply} is never called
 * with the monitor held.
 */
final class PagePool {
    /** Enough for a shard to take one page for each size class that deleting and reclaiming need. */
    private static final int RESERVE_PAGES_PER_SHARD = 16;

    private static final int PAGES_PER_RESERVED_PAGE = 200;
    private static final int MAX_LOW_WATER_PAGES = 16384;

    final GrowthPacer pacer = new GrowthPacer();

    private final int shards;
    private final Supply supply;

    @GuardedBy("this")
    private final BitSet free = new BitSet();
    /** The pages that were all zeros when they last entered the pool. */
    @GuardedBy("this")
    private final BitSet erased = new BitSet();
    /** No free page has a lower number than this. */
    @GuardedBy("this")
    private int lowestFree;

    private volatile int freePages;
    private volatile int totalPages;

    /** Where more pages may come from. */
    interface Supply {
        /** Hints that pages will soon run out. */
        void runningLow();

        /**
         * Brings pages into the pool, by growing the heap or releasing freed blocks. Returns once {@code enough} is
         * true or the heap has grown. Another thread may take the new pages first, so the caller must check again.
         *
         * @throws io.cassandrapmem.art.HeapFullException if no pages can be found. The message says why.
         */
        void replenish(BooleanSupplier enough);
    }

    PagePool(int shards, Supply supply) {
        this.shards = shards;
        this.supply = supply;
    }

    /** Adds one to the total, for a page that has become part of the heap, whether it is free or owned. */
    synchronized void countPage() {
        totalPages = totalPages + 1;
    }

    synchronized void give(int page) {
        if (free.get(page)) {
            throw new IllegalStateException("Page " + page + " is free already");
        }
        free.set(page);
        erased.clear(page);
        lowestFree = Math.min(lowestFree, page);
        freePages = freePages + 1;
    }

    synchronized boolean isErased(int page) {
        return free.get(page) && erased.get(page);
    }

    /** Takes a page out of the pool while the eraser runs. Returns false, and does nothing, if the page is not free. */
    boolean tryErase(int page, Runnable eraser) {
        synchronized (this) {
            if (!free.get(page)) {
                return false;
            }
            free.clear(page);
            freePages = freePages - 1;
        }
        boolean isDone = false;
        try {
            eraser.run();
            isDone = true;
            return true;
        } finally {
            synchronized (this) {
                give(page);
                erased.set(page, isDone);
            }
        }
    }

    /**
     * Takes the lowest free page. If there is none for this priority, asks the supply for more, which may block.
     *
     * @throws io.cassandrapmem.art.HeapFullException if the supply cannot provide a page for this priority
     */
    int take(Priority priority) {
        assert !Thread.holdsLock(this) : "the supply takes other locks";
        int page = poll(priority);
        while (page < 0) {
            supply.replenish(() -> hasPageFor(priority));
            page = poll(priority);
        }
        if (isLow()) {
            pacer.pageTaken(freePages - reservePages());
            supply.runningLow();
        }
        return page;
    }

    /**
     * Takes a page that meets a condition, without growing the heap or using the reserve. Returns -1 if there is none.
     */
    synchronized int poll(IntPredicate condition) {
        int page = hasPageFor(Priority.WRITE)
                ? free.stream().filter(condition).findFirst().orElse(-1)
                : -1;
        if (page >= 0) {
            free.clear(page);
            freePages = freePages - 1;
        }
        return page;
    }

    /** Takes the lowest free page, or returns -1 if this priority may take none. */
    private synchronized int poll(Priority priority) {
        if (!hasPageFor(priority)) {
            return -1;
        }
        lowestFree = free.nextSetBit(lowestFree);
        assert lowestFree >= 0 : "freePages counts a page that is not in the set";
        free.clear(lowestFree);
        freePages = freePages - 1;
        return lowestFree;
    }

    boolean hasPageFor(Priority priority) {
        return freePages
                > (priority == Priority.WRITE ? reservePages() : priority == Priority.DELETE ? reservePages() / 2 : 0);
    }

    /** Returns whether every shard could take the pages for a small commit without using the reserve. */
    boolean hasPlenty() {
        return freePages > reservePages() + shards * RESERVE_PAGES_PER_SHARD;
    }

    /** Returns whether so few pages are free that the heap should grow in the background. */
    boolean isLow() {
        return freePages < reservePages() + Math.min(totalPages / 4, MAX_LOW_WATER_PAGES);
    }

    int reservePages() {
        return Math.min(
                Math.max(shards * RESERVE_PAGES_PER_SHARD, totalPages / PAGES_PER_RESERVED_PAGE), totalPages / 4);
    }

    int freePages() {
        return freePages;
    }

    int totalPages() {
        return totalPages;
    }
}
