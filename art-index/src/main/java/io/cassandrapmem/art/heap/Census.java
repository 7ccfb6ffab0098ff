package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.function.Consumer;

/**
 * Compares the blocks that are reachable with the blocks that are allocated. The caller passes every reachable block to
 * {@link #reach}, and then calls {@link #finish}.
 *
 * <p>Not thread-safe: one thread uses a census, and no commit may run meanwhile.
 */
public final class Census {
    private final Heap heap;
    private final Medium medium;
    private final Consumer<HeapException> findings;
    /** For each page, the bitmap that the reached blocks imply, or null if no block in the page has been reached. */
    private final long[][] reached;

    public Census(Heap heap, Consumer<HeapException> findings) {
        this.heap = heap;
        this.medium = heap.medium();
        this.findings = findings;
        this.reached = new long[medium.extents() * Layout.PAGES_PER_EXTENT][];
    }

    /**
     * Records that a block is reachable, and returns the size of its size class in bytes.
     *
     * @throws HeapDamagedException if the address is not that of a block in one of the shard's pages, or if the block
     *     was reached before
     */
    public int reach(Shard shard, long address) {
        int page = Layout.pageOf(address);
        long entry = CheckedWord.load(medium, Layout.directoryWord(page));
        if (Layout.shardOf(entry) != shard.number()) {
            throw new HeapDamagedException(
                    medium.placeOf(address),
                    "a block in use lies in a page that shard " + shard.number() + " does not own");
        }
        int sizeClass = Layout.sizeClassOf(entry);
        int bytes = SizeClass.bytes(sizeClass);
        int offset = (int) (address - Layout.page(page));
        if (reached[page] == null) {
            reached[page] = new long[SizeClass.bitmapWords(sizeClass)];
        }
        int word = offset / bytes / Layout.BLOCKS_PER_WORD;
        long bit = 1L << (offset / bytes % Layout.BLOCKS_PER_WORD);
        if (offset % bytes != 0 || (reached[page][word] & bit) != 0) {
            throw new HeapDamagedException(medium.placeOf(address), "a block is misaligned, or in use twice");
        }
        reached[page][word] |= bit;
        return bytes;
    }

    /**
     * Reports each page whose bitmap differs from the reached blocks, and each shard whose count of used bytes is
     * wrong.
     */
    public void finish() {
        checkFloor(Layout.LOG_FLOOR);
        for (int shard = 0; shard < heap.shardCount(); shard++) {
            checkFloor(Layout.ringFloor(shard));
        }
        long[] usedBytes = new long[heap.shardCount()];
        for (int page = 0; page < reached.length; page++) {
            if (Layout.holdsBlocks(page, heap.shardCount())) {
                try {
                    compare(page, usedBytes);
                } catch (HeapDamagedException e) {
                    findings.accept(e);
                }
            }
        }
        for (int shard = 0; shard < usedBytes.length; shard++) {
            try {
                long counted = heap.shard(shard).usedBytes();
                if (counted != usedBytes[shard]) {
                    throw new HeapDamagedException(
                            medium.placeOf(Layout.usedBytes(shard)),
                            "shard " + shard + " counts " + counted + " bytes and has " + usedBytes[shard]);
                }
            } catch (HeapDamagedException e) {
                findings.accept(e);
            }
        }
    }

    /**
     * Reports a journal's floor if the word is damaged. Nothing else loads a floor when a closed heap is inspected, but
     * the next open for writing does, and would refuse a heap that the census had reported as sound.
     */
    private void checkFloor(long address) {
        try {
            CheckedWord.load(medium, address);
        } catch (HeapDamagedException e) {
            findings.accept(e);
        }
    }

    private void compare(int page, long[] usedBytes) {
        long entry = CheckedWord.load(medium, Layout.directoryWord(page));
        long[] expected = reached[page] == null ? new long[0] : reached[page];
        int allocated = 0;
        int leaked = 0;
        int unallocated = 0;
        for (int word = 0; word < Layout.BITMAP_BYTES / Long.BYTES; word++) {
            long bits = CheckedWord.load(medium, Layout.bitmapWord(page, word));
            long wanted = word < expected.length ? expected[word] : 0;
            allocated += Long.bitCount(bits);
            leaked += Long.bitCount(bits & ~wanted);
            unallocated += Long.bitCount(wanted & ~bits);
        }
        if (entry != 0) {
            usedBytes[Layout.shardOf(entry)] += (long) allocated * SizeClass.bytes(Layout.sizeClassOf(entry));
        }
        if (leaked > 0 || unallocated > 0 || (entry == 0) != (allocated == 0)) {
            throw new HeapDamagedException(
                    medium.placeOf(Layout.page(page)),
                    "a page that is " + (entry == 0 ? "free" : "owned") + " has " + allocated
                            + " allocated blocks, of which " + leaked + " cannot be reached, and " + unallocated
                            + " in use that are not allocated");
        }
    }
}
