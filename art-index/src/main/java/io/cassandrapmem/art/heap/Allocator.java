package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.medium.Medium;
import java.util.BitSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntPredicate;
import java.util.function.LongUnaryOperator;
import org.agrona.collections.Long2LongHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One shard's blocks. The persistent bitmaps are the only record of what is allocated, and are changed like any other
 * words of a commit, so there is nothing to load at start and nothing to undo.
 *
 * <ul>
 *   <li>The directory names a page's shard and size class exactly while some bit of its bitmap is set.
 *   <li>A freed block is <b>held</b>, in DRAM, until it is released: a reader or a replay may still touch it.
 *   <li>A page goes back to the pool when it has no block that is allocated or held.
 *   <li>A <b>condemned</b> page, which cannot be read or whose words are damaged, gives no block until the next open.
 * </ul>
 */
final class Allocator {
    /** After an open every page is listed, full or not. Finding that out is spread over many allocations. */
    private static final int FULL_PAGES_PER_ALLOCATION = 16;

    private static final int CLASS_BITS = 8;
    private static final Logger LOG = LoggerFactory.getLogger(Allocator.class);

    private final int shard;
    private final Medium medium;
    private final PendingWords words;
    private final PagePool pool;
    private final PageLists lists;
    private final int[] heads = new int[SizeClass.COUNT];
    /** The bitmap word that last had room, in the page at the head of each list. */
    private final int[] hints = new int[SizeClass.COUNT];
    /** The held blocks of each bitmap word that has any. */
    private final Long2LongHashMap held = new Long2LongHashMap(0);

    private final BitSet evacuating = new BitSet();
    private final BitSet condemned = new BitSet();
    private final AtomicInteger pages = new AtomicInteger();

    Allocator(int shard, Medium medium, PendingWords words, PagePool pool, PageLists lists) {
        this.shard = shard;
        this.medium = medium;
        this.words = words;
        this.pool = pool;
        this.lists = lists;
    }

    /** A block's address and size class in one number; the directory forgets the class when the page's last block goes. */
    static long block(long address, int sizeClass) {
        return address << CLASS_BITS | sizeClass;
    }

    static long addressOf(long block) {
        return block >>> CLASS_BITS;
    }

    static int sizeClassOf(long block) {
        return (int) block & ((1 << CLASS_BITS) - 1);
    }

    int pages() {
        return pages.get();
    }

    /** Takes on a page, and allocates from it next. */
    void adopt(int page, int sizeClass) {
        lists.append(heads[sizeClass], page);
        heads[sizeClass] = page;
        pages.incrementAndGet();
    }

    long allocate(int sizeClass, Priority priority) {
        for (int full = 0; ; full++) {
            if (heads[sizeClass] == PageLists.NONE || (full >= FULL_PAGES_PER_ALLOCATION && pool.has(Priority.WRITE))) {
                addPage(sizeClass, priority);
            }
            long address = allocateOrUnlist(heads[sizeClass], sizeClass);
            if (address != 0) {
                return address;
            }
        }
    }

    /** Searches the shard's lists, and so is only for rare blocks. */
    long allocateOutside(BitSet segments, int sizeClass) {
        int[] firstExtents = medium.firstExtents();
        IntPredicate outside = page -> !segments.get(Layout.segmentOf(Layout.page(page), firstExtents));
        while (true) {
            int page = lists.find(heads[sizeClass], outside);
            if (page == PageLists.NONE) {
                page = pool.poll(outside);
                if (page < 0) {
                    throw new HeapFullException(
                            "The heap in " + medium.location() + " has no room outside the segments " + segments + ".");
                }
                adopt(page, sizeClass);
            }
            long address = allocateOrUnlist(page, sizeClass);
            if (address != 0) {
                return address;
            }
        }
    }

    /** Returns zero if the page is full. */
    private long allocateOrUnlist(int page, int sizeClass) {
        long address = 0;
        try {
            address = allocateIn(page, sizeClass);
            return address;
        } finally {
            // A page whose bitmap is damaged leaves the list too, and so fails one commit rather than all.
            if (address == 0) {
                heads[sizeClass] = lists.remove(heads[sizeClass], page);
            }
        }
    }

    private void addPage(int sizeClass, Priority priority) {
        try {
            adopt(pool.take(priority), sizeClass);
            hints[sizeClass] = 0;
        } catch (HeapFullException e) {
            // The search for a page released this shard's held blocks, and one of them may do.
            if (heads[sizeClass] == PageLists.NONE) {
                throw e;
            }
        }
    }

    /** Returns zero if the page is full. */
    private long allocateIn(int page, int sizeClass) {
        int wordCount = SizeClass.bitmapWords(sizeClass);
        int word = hints[sizeClass];
        for (int tried = 0; tried < wordCount; tried++, word = word + 1 == wordCount ? 0 : word + 1) {
            long address = Layout.bitmapWord(page, word);
            long bits = words.get(address);
            int bit = Long.numberOfTrailingZeros(~(bits | held.get(address)));
            int index = word * Layout.BLOCKS_PER_WORD + bit;
            if (bit < Layout.BLOCKS_PER_WORD && index < SizeClass.blocksPerPage(sizeClass)) {
                if (bits == 0 && words.get(Layout.directoryWord(page)) == 0) {
                    words.put(Layout.directoryWord(page), Layout.directoryEntry(shard, sizeClass));
                }
                words.put(address, bits | 1L << bit);
                hints[sizeClass] = word;
                return Layout.page(page) + (long) index * SizeClass.bytes(sizeClass);
            }
        }
        return 0;
    }

    /** Frees a block and holds it. Returns what to {@link #release} it by. */
    long free(long address) {
        int page = Layout.pageOf(address);
        long entry = words.get(Layout.directoryWord(page));
        int sizeClass = Layout.sizeClassOf(entry);
        long block = block(address, sizeClass);
        long bits = Layout.shardOf(entry) == shard ? words.get(wordOf(block)) : 0;
        if ((bits & bitOf(block)) == 0) {
            throw new HeapDamagedException(
                    medium.placeOf(address), "a block in use is not allocated to shard " + shard);
        }
        words.put(wordOf(block), bits & ~bitOf(block));
        if (bits == bitOf(block) && isEmpty(page, sizeClass, words::get)) {
            words.put(Layout.directoryWord(page), 0);
        }
        held.put(wordOf(block), held.get(wordOf(block)) | bitOf(block));
        return block;
    }

    /** Stops holding a block, whether to reuse it or because the commit that freed it was abandoned. */
    void unhold(long block) {
        long bits = held.get(wordOf(block)) & ~bitOf(block);
        if (bits == 0) {
            held.remove(wordOf(block));
        } else {
            held.put(wordOf(block), bits);
        }
    }

    void release(long block) {
        unhold(block);
        settle(Layout.pageOf(addressOf(block)), sizeClassOf(block));
    }

    /** Puts a page that has gained room where it now belongs. It may be another shard's on return. */
    void settle(int page, int sizeClass) {
        if (condemned.get(page)) {
            return;
        }
        long entry;
        try {
            entry = words.get(Layout.directoryWord(page));
        } catch (HeapDamagedException e) {
            LOG.error("{}", e.getMessage());
            condemn(page, sizeClass);
            return;
        }
        if (entry == 0 && isEmpty(page, sizeClass, held::get)) {
            unlist(page, sizeClass);
            evacuating.clear(page);
            pages.decrementAndGet();
            pool.give(page);
        } else if (!lists.isListed(page) && !evacuating.get(page)) {
            heads[sizeClass] = lists.append(heads[sizeClass], page);
        }
    }

    void condemn(int page, int sizeClass) {
        if (!condemned.get(page)) {
            LOG.error("The page in {} takes no new blocks", medium.placeOf(Layout.page(page)));
            condemned.set(page);
            unlist(page, sizeClass);
        }
    }

    /** Stops allocating from a page, so that it can be emptied. */
    void evacuate(int page, int sizeClass) {
        unlist(page, sizeClass);
        evacuating.set(page);
    }

    boolean isEvacuating(long address) {
        return evacuating.get(Layout.pageOf(address));
    }

    /** Allocates again from the pages that could not be emptied. One that was is left to its last release. */
    void endEvacuation() {
        int[] left = evacuating.stream().toArray();
        evacuating.clear();
        for (int page : left) {
            long entry = words.get(Layout.directoryWord(page));
            if (entry != 0) {
                settle(page, Layout.sizeClassOf(entry));
            }
        }
    }

    private void unlist(int page, int sizeClass) {
        if (lists.isListed(page)) {
            heads[sizeClass] = lists.remove(heads[sizeClass], page);
        }
    }

    private static boolean isEmpty(int page, int sizeClass, LongUnaryOperator bitmap) {
        for (int word = 0; word < SizeClass.bitmapWords(sizeClass); word++) {
            if (bitmap.applyAsLong(Layout.bitmapWord(page, word)) != 0) {
                return false;
            }
        }
        return true;
    }

    private static long wordOf(long block) {
        return Layout.bitmapWord(Layout.pageOf(addressOf(block)), indexOf(block) / Layout.BLOCKS_PER_WORD);
    }

    private static long bitOf(long block) {
        return 1L << (indexOf(block) % Layout.BLOCKS_PER_WORD);
    }

    private static int indexOf(long block) {
        return ((int) addressOf(block) & (Layout.PAGE_BYTES - 1)) / SizeClass.bytes(sizeClassOf(block));
    }
}
