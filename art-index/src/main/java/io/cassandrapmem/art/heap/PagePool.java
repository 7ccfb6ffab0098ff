package io.cassandrapmem.art.heap;

import java.util.BitSet;
import java.util.function.BooleanSupplier;
import java.util.function.IntPredicate;

/** The pages that no shard owns, and the reserve among them. Safe for any thread. */
final class PagePool {
    /** Enough for a shard to open a page for each size that deleting and reclaiming need. */
    private static final int RESERVE_PAGES_PER_SHARD = 16;

    private static final int RESERVE_SHARE = 200;
    private static final int MAX_LOW_WATER_PAGES = 16384;

    private final int shards;
    private final Supply supply;
    private final BitSet free = new BitSet();
    private int lowestFree;
    private volatile int freePages;
    private volatile int totalPages;

    /** Where more pages may come from. */
    interface Supply {
        /** Hints that pages will soon run out. */
        void runningLow();

        /** Tries hard to bring pages into the pool until a condition holds; otherwise explains why there are none. */
        void replenish(BooleanSupplier enough);
    }

    PagePool(int shards, Supply supply) {
        this.shards = shards;
        this.supply = supply;
    }

    /** Counts a page that has become part of the heap, whoever owns it. */
    synchronized void count() {
        totalPages = totalPages + 1;
    }

    synchronized void give(int page) {
        if (free.get(page)) {
            throw new IllegalStateException("Page " + page + " is free already");
        }
        free.set(page);
        lowestFree = Math.min(lowestFree, page);
        freePages = freePages + 1;
    }

    /** @throws HeapFullException if there is none for this priority */
    int take(Priority priority) {
        int page = poll(priority);
        while (page < 0) {
            supply.replenish(() -> has(priority));
            page = poll(priority);
        }
        if (isLow()) {
            supply.runningLow();
        }
        return page;
    }

    /** Takes a page that meets a condition, without growth and without touching the reserve. Negative if there is none. */
    synchronized int poll(IntPredicate condition) {
        int page = has(Priority.WRITE)
                ? free.stream().filter(condition).findFirst().orElse(-1)
                : -1;
        if (page >= 0) {
            free.clear(page);
            freePages = freePages - 1;
        }
        return page;
    }

    private synchronized int poll(Priority priority) {
        if (!has(priority)) {
            return -1;
        }
        lowestFree = free.nextSetBit(lowestFree);
        free.clear(lowestFree);
        freePages = freePages - 1;
        return lowestFree;
    }

    boolean has(Priority priority) {
        return freePages
                > (priority == Priority.WRITE ? reservePages() : priority == Priority.DELETE ? reservePages() / 2 : 0);
    }

    /** Whether each shard could open the pages for a small commit without touching the reserve. */
    boolean hasPlenty() {
        return freePages > reservePages() + shards * RESERVE_PAGES_PER_SHARD;
    }

    boolean isLow() {
        return freePages < reservePages() + Math.min(totalPages / 4, MAX_LOW_WATER_PAGES);
    }

    int reservePages() {
        return Math.min(Math.max(shards * RESERVE_PAGES_PER_SHARD, totalPages / RESERVE_SHARE), totalPages / 4);
    }

    int freePages() {
        return freePages;
    }

    int totalPages() {
        return totalPages;
    }
}
