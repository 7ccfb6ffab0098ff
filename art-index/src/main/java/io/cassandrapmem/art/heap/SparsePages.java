package io.cassandrapmem.art.heap;

import java.util.Arrays;
import java.util.stream.LongStream;
import org.agrona.collections.IntIntConsumer;
import org.agrona.collections.LongArrayList;

/**
 * Chooses the pages of a shard that are worth emptying. In each size class it chooses the emptiest pages, as many as
 * can have their blocks moved into the free space of the remaining pages.
 *
 * <p>The constructor reads the bitmaps without the shard's lock, so the choice may be out of date, and the caller must
 * check each page again under the lock. Used by one thread, and not changed after construction.
 */
final class SparsePages {
    /** For each size class, entries of the form {@code allocatedBlocks << 32 | page}. */
    private final LongArrayList[] byClass = new LongArrayList[SizeClass.COUNT];

    private long gainBytes;

    SparsePages(Shard shard) {
        Arrays.setAll(byClass, sizeClass -> new LongArrayList());
        try (Pin pin = shard.pin()) {
            int pages = shard.medium.extents() * Layout.PAGES_PER_EXTENT;
            for (int page = 0; page < pages; page++) {
                // Test the raw value before the checked load. In a segment that is still being formatted, the directory
                // is all zero bytes, which would fail the check.
                if (pin.rawLong(Layout.directoryWord(page)) != 0) {
                    addIfPartlyFull(pin, page);
                }
            }
        }
        for (int sizeClass = 0; sizeClass < SizeClass.COUNT; sizeClass++) {
            keepPagesToEmpty(sizeClass);
        }
    }

    private void addIfPartlyFull(Pin pin, int page) {
        long entry = pin.word(Layout.directoryWord(page));
        if (Layout.shardOf(entry) == pin.shard().number()) {
            int sizeClass = Layout.sizeClassOf(entry);
            long blocks = 0;
            for (int word = 0; word < SizeClass.bitmapWords(sizeClass); word++) {
                blocks += Long.bitCount(pin.word(Layout.bitmapWord(page, word)));
            }
            if (blocks < SizeClass.blocksPerPage(sizeClass)) {
                byClass[sizeClass].addLong(blocks << Integer.SIZE | page);
            }
        }
    }

    private void keepPagesToEmpty(int sizeClass) {
        long[] emptiestFirst = byClass[sizeClass].toLongArray();
        Arrays.sort(emptiestFirst);
        long blocks = LongStream.of(emptiestFirst)
                .map(entry -> entry >>> Integer.SIZE)
                .sum();
        int perPage = SizeClass.blocksPerPage(sizeClass);
        int pagesToEmpty = emptiestFirst.length - (int) ((blocks + perPage - 1) / perPage);
        byClass[sizeClass].wrap(emptiestFirst, pagesToEmpty);
        gainBytes += (long) pagesToEmpty * Layout.PAGE_BYTES;
    }

    /** Passes each chosen page and its size class to the action. */
    void forEach(IntIntConsumer action) {
        for (int sizeClass = 0; sizeClass < SizeClass.COUNT; sizeClass++) {
            for (int i = 0; i < byClass[sizeClass].size(); i++) {
                action.accept((int) byClass[sizeClass].getLong(i), sizeClass);
            }
        }
    }

    long gainBytes() {
        return gainBytes;
    }
}
