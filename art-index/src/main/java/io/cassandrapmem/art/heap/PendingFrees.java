package io.cassandrapmem.art.heap;

import java.util.ArrayDeque;
import java.util.Iterator;
import org.agrona.collections.LongArrayList;

/** A shard's freed blocks, on their way back into use. Each waits first for the journal, then for the readers. */
final class PendingFrees {
    /** Releasing moves a ring's floor, so it is done for many blocks at once. */
    private static final int BATCH_BLOCKS = 512;

    private static final int BATCH_BYTES = 512 << 10;
    private static final long UNSET = -1;

    private final Allocator allocator;
    private final Epochs epochs;
    private final ArrayDeque<Batch> batches = new ArrayDeque<>();
    private Batch filling = new Batch();

    PendingFrees(Allocator allocator, Epochs epochs) {
        this.allocator = allocator;
        this.epochs = epochs;
    }

    void add(long block, long ticket) {
        filling.blocks.addLong(block);
        filling.bytes += SizeClass.bytes(Allocator.sizeClassOf(block));
        filling.ticket = ticket;
    }

    boolean hasFullBatch() {
        return filling.blocks.size() >= BATCH_BLOCKS || filling.bytes >= BATCH_BYTES;
    }

    boolean isEmpty() {
        return batches.isEmpty() && filling.blocks.isEmpty();
    }

    /** Releases what commits up to a ticket have freed, as far as readers allow. */
    void release(long ticket) {
        if (!filling.blocks.isEmpty()) {
            batches.add(filling);
            filling = new Batch();
        }
        for (Iterator<Batch> newestFirst = batches.descendingIterator(); newestFirst.hasNext(); ) {
            Batch batch = newestFirst.next();
            if (batch.epoch != UNSET) {
                break;
            }
            if (batch.ticket <= ticket) {
                batch.epoch = epochs.current();
            }
        }
        while (!batches.isEmpty() && batches.getFirst().epoch != UNSET && epochs.hasPassed(batches.getFirst().epoch)) {
            batches.removeFirst().blocks.forEachOrderedLong(allocator::release);
        }
    }

    private static final class Batch {
        final LongArrayList blocks = new LongArrayList();
        long bytes;
        long ticket;
        /** The epoch by which all the blocks were unlinked. */
        long epoch = UNSET;
    }
}
