package io.cassandrapmem.art.heap;

import java.util.Arrays;
import java.util.function.IntPredicate;

/**
 * For each shard and size class, a list of the pages that may have a free block. The lists are circular and doubly
 * linked, and all links are kept in one table. So the lists cost 8 bytes of DRAM per page, however many blocks the heap
 * holds. A page is in at most one list. Each {@link Allocator} keeps the heads of its own lists.
 *
 * <p>A page's links are guarded by the lock of the shard that owns the page. A page changes owner only while it is
 * unlisted, and only through the {@link PagePool}, whose monitor orders the two owners' accesses. This object's monitor
 * only serialises the growth of the table.
 */
final class PageLists {
    /** Means "no page", or an empty list. Page 0 never holds blocks, so its number is free for this purpose. */
    static final int NONE = 0;

    private static final int NEXT = 0;
    private static final int PREVIOUS = 1;

    /**
     * For each extent, two links per page. Growth replaces the outer array but shares the inner arrays, so it cannot
     * lose a shard's concurrent update.
     */
    private volatile int[][] links = new int[0][];

    synchronized void ensureCapacity(int extents) {
        int[][] grown = Arrays.copyOf(links, extents);
        for (int extent = links.length; extent < extents; extent++) {
            grown[extent] = new int[2 * Layout.PAGES_PER_EXTENT];
        }
        links = grown;
    }

    boolean isListed(int page) {
        return link(page, NEXT) != NONE;
    }

    /** The first page of a list that meets a condition, or {@link #NONE}. */
    int find(int head, IntPredicate condition) {
        int page = head;
        while (page != NONE && !condition.test(page)) {
            page = link(page, NEXT) == head ? NONE : link(page, NEXT);
        }
        return page;
    }

    /** Adds a page at the end of a list, and returns the list's head. */
    int append(int head, int page) {
        assert !isListed(page) : "the page is already in a list";
        int last = head == NONE ? page : link(head, PREVIOUS);
        int first = head == NONE ? page : head;
        join(last, page);
        join(page, first);
        return first;
    }

    /** Takes a page off a list, and returns the list's head. */
    int remove(int head, int page) {
        assert isListed(page) : "the page is in no list";
        int next = link(page, NEXT);
        join(link(page, PREVIOUS), next);
        setLink(page, NEXT, NONE);
        return next == page ? NONE : head == page ? next : head;
    }

    private void join(int first, int second) {
        setLink(first, NEXT, second);
        setLink(second, PREVIOUS, first);
    }

    private int link(int page, int direction) {
        return links[page / Layout.PAGES_PER_EXTENT][page % Layout.PAGES_PER_EXTENT * 2 + direction];
    }

    private void setLink(int page, int direction, int target) {
        links[page / Layout.PAGES_PER_EXTENT][page % Layout.PAGES_PER_EXTENT * 2 + direction] = target;
    }
}
