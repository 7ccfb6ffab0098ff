package io.cassandrapmem.art.heap;

import java.util.Arrays;
import java.util.function.IntPredicate;

/**
 * For each shard and size class, the pages that may have a block to spare. The lists are circular and threaded through
 * one table, so the heap costs 8 bytes of DRAM per page however many blocks it holds. A shard touches only the entries of
 * its own pages, under its lock.
 */
final class PageLists {
    /** Page 0 never holds blocks. */
    static final int NONE = 0;

    private static final int NEXT = 0;
    private static final int PREVIOUS = 1;

    private volatile int[][] links = new int[0][];

    synchronized void cover(int extents) {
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
        int last = head == NONE ? page : link(head, PREVIOUS);
        int first = head == NONE ? page : head;
        join(last, page);
        join(page, first);
        return first;
    }

    /** Takes a page off a list, and returns the list's head. */
    int remove(int head, int page) {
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
