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
 * Allocates and frees one shard's blocks. The persistent bitmaps are the only record of what is allocated. A commit
 * changes them like any other words, so no allocator state is loaded at start, and an abandoned commit leaves nothing
 * to undo in them.
 *
 * <ul>
 *   <li>A page's directory word names a shard and a size class exactly while some bit of the page's bitmap is set.
 *   <li>A freed block is <b>held</b> until it is released, because a reader or a journal replay may still touch it. A
 *       held block is free in the bitmap, but is marked in DRAM and is not allocated again.
 *   <li>A page goes back to the pool when none of its blocks is allocated or held.
 *   <li>A page that cannot be read, or whose directory word is damaged, is <b>quarantined</b>: no block is allocated
 *       from it until the heap is opened again.
 * </ul>
 *
 * <p>Not thread-safe: the shard's lock guards all state. The exceptions are {@link #pages}, which any thread may call,
 * and the calls to {@link #adopt} while the heap opens, before any other thread can see the shard.
 */
final class Allocator {
    /**
     * The number of full pages that one allocation examines before it takes a new page instead. After an open, every
     * owned page is listed whether or not it is full. This limit spreads the work of unlisting the full pages over many
     * allocations.
     */
    private static final int FULL_PAGES_PER_ALLOCATION = 16;

    private static final int CLASS_BITS = 8;
    private static final Logger LOG = LoggerFactory.getLogger(Allocator.class);

    private final int shard;
    private final Medium medium;
    private final PendingWords words;
    final PagePool pool;
    private final PageLists lists;
    /** For each size class, the first page of its list in {@link PageLists}, or {@link PageLists#NONE}. */
    private final int[] heads = new int[SizeClass.COUNT];
    /** For each size class, the index of the bitmap word that last had a free block. The next search starts there. */
    private final int[] hints = new int[SizeClass.COUNT];
    /** Maps the address of a bitmap word to the bits of its held blocks. Words without held blocks have no entry. */
    private final Long2LongHashMap held = new Long2LongHashMap(0);

    private final BitSet evacuating = new BitSet();
    private final BitSet quarantined = new BitSet();
    /** The owned pages in which no block has become free since an {@link Erasure}. */
    private final BitSet erased = new BitSet();

    private final AtomicInteger pages = new AtomicInteger();

    Allocator(int shard, Medium medium, PendingWords words, PagePool pool, PageLists lists) {
        this.shard = shard;
        this.medium = medium;
        this.words = words;
        this.pool = pool;
        this.lists = lists;
    }

    /**
     * Encodes a block's address and size class in one number. The class must be kept with a held block, because the
     * page's directory word is cleared when the page's last block is freed.
     */
    static long block(long address, int sizeClass) {
        return address << CLASS_BITS | sizeClass;
    }

    static long addressOf(long block) {
        return block >>> CLASS_BITS;
    }

    static int sizeClassOf(long block) {
        return (int) block & ((1 << CLASS_BITS) - 1);
    }

    /** Returns the number of pages that the shard owns. */
    int pages() {
        return pages.get();
    }

    /**
     * Makes the shard the owner of a page, and puts the page first in its list, so that the next allocation uses it.
     */
    void adopt(int page, int sizeClass) {
        lists.append(heads[sizeClass], page);
        heads[sizeClass] = page;
        pages.incrementAndGet();
    }

    long allocate(int sizeClass, Priority priority) {
        for (int full = 0; ; full++) {
            if (heads[sizeClass] == PageLists.NONE
                    || (full >= FULL_PAGES_PER_ALLOCATION && pool.hasPageFor(Priority.WRITE))) {
                addPage(sizeClass, priority);
            }
            long address = allocateOrUnlist(heads[sizeClass], sizeClass);
            if (address != 0) {
                return address;
            }
        }
    }

    /** Allocates a block outside the given segments. Searches the size class's list linearly, so use it only rarely. */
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

    /** Returns the address of a new block in the page. If the page is full, unlists the page and returns 0. */
    private long allocateOrUnlist(int page, int sizeClass) {
        long address = 0;
        try {
            address = allocateIn(page, sizeClass);
            return address;
        } finally {
            // Also unlist the page if allocateIn threw because its bitmap is damaged. The damage then fails one commit
            // instead of every commit.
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
            // While the pool looked for a page, it released this shard's held blocks. That may have put a page with
            // room on the list.
            if (heads[sizeClass] == PageLists.NONE) {
                throw e;
            }
        }
    }

    /** Returns the address of a new block in the page, or 0 if the page is full. */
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

    /** Frees a block and holds it. Returns the {@linkplain #block encoded block}, to pass to {@link #release} later. */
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

    /** Stops holding a block, either because it can be reused or because the commit that freed it was abandoned. */
    void unhold(long block) {
        long bits = held.get(wordOf(block)) & ~bitOf(block);
        if (bits == 0) {
            held.remove(wordOf(block));
        } else {
            held.put(wordOf(block), bits);
        }
    }

    /** Makes a held block available for allocation. No reader or replay may be able to touch the block any more. */
    void release(long block) {
        unhold(block);
        relistOrGiveBack(Layout.pageOf(addressOf(block)), sizeClassOf(block));
    }

    /**
     * Handles a page that has gained room. If no block in the page is allocated or held, gives the page back to the
     * pool, so another shard may own it when this method returns. Otherwise lists the page for allocation, unless it is
     * being evacuated. A quarantined page is left alone.
     */
    void relistOrGiveBack(int page, int sizeClass) {
        erased.clear(page);
        if (quarantined.get(page)) {
            return;
        }
        long entry;
        try {
            entry = words.get(Layout.directoryWord(page));
        } catch (HeapDamagedException e) {
            LOG.error("{}", e.getMessage());
            quarantine(page, sizeClass);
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

    void quarantine(int page, int sizeClass) {
        if (!quarantined.get(page)) {
            LOG.error("The page in {} takes no new blocks", medium.placeOf(Layout.page(page)));
            quarantined.set(page);
            unlist(page, sizeClass);
        }
    }

    /** Receives each part of a page. */
    interface PartVisitor {
        /** A part is taken if it is a block that is allocated or held. */
        void visit(long address, int sizeBytes, boolean isTaken);
    }

    boolean isErased(int page) {
        return erased.get(page);
    }

    /** Passes all parts of a page to the eraser. Returns false, and does nothing, unless the shard has blocks there. */
    boolean tryErase(int page, PartVisitor eraser) {
        long entry = words.get(Layout.directoryWord(page));
        if (Layout.shardOf(entry) != shard) {
            return false;
        }
        int sizeClass = Layout.sizeClassOf(entry);
        int blockBytes = SizeClass.bytes(sizeClass);
        long end = Layout.page(page + 1);
        long address = Layout.page(page);
        for (; address + blockBytes <= end; address += blockBytes) {
            long block = block(address, sizeClass);
            eraser.visit(
                    address, blockBytes, ((words.get(wordOf(block)) | held.get(wordOf(block))) & bitOf(block)) != 0);
        }
        eraser.visit(address, (int) (end - address), false);
        erased.set(page);
        return true;
    }

    /** Stops allocating from a page, so that it can be emptied. */
    void evacuate(int page, int sizeClass) {
        unlist(page, sizeClass);
        evacuating.set(page);
    }

    boolean isEvacuating(long address) {
        return evacuating.get(Layout.pageOf(address));
    }

    /**
     * Allocates again from the pages that could not be emptied. A page that was emptied goes back to the pool when its
     * last held block is released.
     */
    void endEvacuation() {
        int[] remaining = evacuating.stream().toArray();
        evacuating.clear();
        for (int page : remaining) {
            long entry = words.get(Layout.directoryWord(page));
            if (entry != 0) {
                relistOrGiveBack(page, Layout.sizeClassOf(entry));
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
