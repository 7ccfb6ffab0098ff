package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;

/**
 * Lists the allocated blocks by reading the page bitmaps, without following any reference. No commit may run meanwhile.
 */
public final class AllocatedBlocks {
    private AllocatedBlocks() {}

    /**
     * Passes the shard and the address of each allocated block to the action, in address order.
     *
     * @param onDamage receives the exception for each damaged directory or bitmap word. The blocks that such a word
     *     describes are skipped.
     */
    public static void forEach(Heap heap, ObjLongConsumer<Shard> action, Consumer<HeapException> onDamage) {
        Medium medium = heap.medium();
        for (int page = 0; page < medium.extents() * Layout.PAGES_PER_EXTENT; page++) {
            long entry = Layout.holdsBlocks(page, heap.shardCount())
                    ? loadOrZero(medium, Layout.directoryWord(page), onDamage)
                    : 0;
            int sizeClass = Layout.sizeClassOf(entry);
            for (int word = 0; entry != 0 && word < SizeClass.bitmapWords(sizeClass); word++) {
                for (long bits = loadOrZero(medium, Layout.bitmapWord(page, word), onDamage);
                        bits != 0;
                        bits &= bits - 1) {
                    long index = (long) word * Layout.BLOCKS_PER_WORD + Long.numberOfTrailingZeros(bits);
                    action.accept(
                            heap.shard(Layout.shardOf(entry)), Layout.page(page) + index * SizeClass.bytes(sizeClass));
                }
            }
        }
    }

    private static long loadOrZero(Medium medium, long address, Consumer<HeapException> onDamage) {
        try {
            return CheckedWord.load(medium, address);
        } catch (HeapDamagedException e) {
            onDamage.accept(e);
            return 0;
        }
    }
}
