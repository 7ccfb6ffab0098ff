package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.medium.Medium;
import java.util.Arrays;
import java.util.Objects;

/**
 * The addresses of the heap's metadata. An extent is 128 pages of 32 KiB, and its first page describes the others:
 *
 * <pre>
 *  256  in a segment's first extent: the heap's id, this extent's number, the trust counter, the {@link SuperblockCopy}
 * 1024  the directory: for each page a word with its shard and size class, or zero if it is free
 * 2048  for each page 192 bytes of bitmap, 48 blocks to a word; all zero while the page is free
 * </pre>
 *
 * Page 1 of the first extent is the superblock, which holds the shards' headers from offset 4096. The shards' rings
 * start at page 2. Words that different threads write, or that are flushed at different times, lie 256 bytes apart,
 * because Optane writes its media in units of 256 bytes.
 */
final class Layout {
    static final int LINE_BYTES = 64;
    static final int PAGE_SHIFT = 15;
    static final int PAGE_BYTES = 1 << PAGE_SHIFT;
    static final int PAGES_PER_EXTENT = Medium.EXTENT_BYTES / PAGE_BYTES;
    static final long ADDRESS_SPACE_BYTES = 1L << 43;
    static final int MAX_SHARDS = 32;
    static final int RING_BYTES = 2 * PAGE_BYTES;
    static final int BLOCKS_PER_WORD = CheckedWord.VALUE_BITS;

    static final int SEGMENT_HEAP_ID = Medium.EXTENT_HEAD_BYTES;
    static final int SEGMENT_FIRST_EXTENT = SEGMENT_HEAP_ID + 8;
    static final int SEGMENT_COUNTER = SEGMENT_HEAP_ID + 16;
    static final int SEGMENT_SHARDS = SEGMENT_HEAP_ID + 24;
    static final int SEGMENT_OPENED_IN = SEGMENT_HEAP_ID + 32;
    static final int DIRECTORY = 1024;
    static final int BITMAPS = 2048;
    static final int BITMAP_BYTES = 192;
    static final int BITMAPS_END = BITMAPS + PAGES_PER_EXTENT * BITMAP_BYTES;

    static final long SHARDS = PAGE_BYTES;
    /** How many extents the heap is known to have, so that a missing last segment is noticed. */
    static final long EXTENTS = SHARDS + 8;
    /**
     * A random number chosen at each open and mixed into each record's stamp, so that bytes that an earlier crash left
     * in a journal are never mistaken for a valid record.
     */
    static final long NONCE = SHARDS + 16;

    static final long STATE = SHARDS + 24;
    static final long BOOT = SHARDS + 32;
    static final long LOG_BYTES = SHARDS + 40;
    static final long LOG_FLOOR = SHARDS + 256;
    static final long LOG_MARK = SHARDS + 512;
    static final int SUPERBLOCK_BYTES = 4096 + MAX_SHARDS * 768;

    private Layout() {}

    static long extent(int extent) {
        return (long) extent << Medium.EXTENT_SHIFT;
    }

    static long page(int page) {
        return (long) page << PAGE_SHIFT;
    }

    static int pageOf(long address) {
        return (int) (address >>> PAGE_SHIFT);
    }

    static int segmentOf(long address, int[] firstExtents) {
        int index = Arrays.binarySearch(firstExtents, (int) (address >>> Medium.EXTENT_SHIFT));
        return index >= 0 ? index : -index - 2;
    }

    /** Returns whether a page can hold blocks. The other pages hold directories, bitmaps, the superblock or rings. */
    static boolean holdsBlocks(int page, int shards) {
        return page % PAGES_PER_EXTENT != 0 && page(page) >= ring(shards);
    }

    static long directoryWord(int page) {
        return extent(page / PAGES_PER_EXTENT) + DIRECTORY + (long) (page % PAGES_PER_EXTENT) * Long.BYTES;
    }

    static long directoryEntry(int shard, int sizeClass) {
        return (shard + 1L) << Byte.SIZE | sizeClass;
    }

    /** Returns the shard that a directory entry names, or -1 for the entry of a free page. */
    static int shardOf(long directoryEntry) {
        return (int) (directoryEntry >>> Byte.SIZE) - 1;
    }

    static int sizeClassOf(long directoryEntry) {
        return (int) directoryEntry & 0xFF;
    }

    static long bitmapWord(int page, int word) {
        return extent(page / PAGES_PER_EXTENT)
                + BITMAPS
                + (long) (page % PAGES_PER_EXTENT) * BITMAP_BYTES
                + (long) word * Long.BYTES;
    }

    static long ringFloor(int shard) {
        return SHARDS + 4096 + shard * 768L;
    }

    static long ringMark(int shard) {
        return ringFloor(shard) + 256;
    }

    static long usedBytes(int shard) {
        return ringFloor(shard) + 512;
    }

    static long root(int shard, int index) {
        return usedBytes(shard) + (1L + Objects.checkIndex(index, Shard.ROOTS)) * Long.BYTES;
    }

    static long ring(int shard) {
        return page(2) + (long) shard * RING_BYTES;
    }
}
