package io.cassandrapmem.art.heap;

import java.util.Arrays;
import java.util.stream.LongStream;
import org.agrona.collections.IntIntConsumer;
import org.agrona.collections.LongArrayList;

/**
 * Picks a shard's pages that are worth emptying: in each size class the emptiest, for as long as their blocks fit the gaps
 * of the others. It reads without a lock, so its choice is only advice.
 */
final class SparsePages {
    private final LongArrayList[] byClass = new LongArrayList[SizeClass.COUNT];
    private long gainBytes;

    SparsePages(Shard shard) {
        Arrays.setAll(byClass, sizeClass -> new LongArrayList());
        try (Pin pin = shard.pin()) {
            int pages = shard.medium.extents() * Layout.PAGES_PER_EXTENT;
            for (int page = 0; page < pages; page++) {
                // Raw first: the directory of a segment that is still being formatted holds no words yet.
                if (pin.rawLong(Layout.directoryWord(page)) != 0) {
                    note(pin, page);
                }
            }
        }
        for (int sizeClass = 0; sizeClass < SizeClass.COUNT; sizeClass++) {
            choose(sizeClass);
        }
    }

    private void note(Pin pin, int page) {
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

    private void choose(int sizeClass) {
        long[] emptiestFirst = byClass[sizeClass].toLongArray();
        Arrays.sort(emptiestFirst);
        long blocks = LongStream.of(emptiestFirst)
                .map(entry -> entry >>> Integer.SIZE)
                .sum();
        int perPage = SizeClass.blocksPerPage(sizeClass);
        int spare = emptiestFirst.length - (int) ((blocks + perPage - 1) / perPage);
        byClass[sizeClass].wrap(emptiestFirst, spare);
        gainBytes += (long) spare * Layout.PAGE_BYTES;
    }

    /** Gives each chosen page with its size class. */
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
