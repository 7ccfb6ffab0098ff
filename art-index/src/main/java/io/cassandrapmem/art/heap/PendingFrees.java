package io.cassandrapmem.art.heap;

import java.util.ArrayDeque;
import java.util.Iterator;
import org.agrona.collections.LongArrayList;

/**
 * The blocks that a shard has freed but may not reuse yet. A block waits first until the journal allows its reuse
 * ({@link Journal#prepareBlockReuse}), and then until every reader that could have reached it has left.
 *
 * <p>Blocks wait in batches, in ticket order. The batches that have been given an epoch precede those that have not.
 * Not thread-safe: guarded by the shard's lock.
 */
final class PendingFrees {
    /**
     * Blocks are released in batches, because with a ring each release costs the flushes that move the ring's floor.
     */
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
        assert ticket >= filling.ticket : "tickets must not decrease";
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

    /** @param ticket the newest ticket at an earlier call of {@link #release}, which has ended a batch there */
    boolean hasReleasedUpTo(long ticket) {
        return batches.isEmpty() || batches.getFirst().ticket > ticket;
    }

    /** Releases the batches that were freed by commits up to this ticket and that no reader can still reach. */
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
        /** The ticket of the newest commit that freed a block of this batch. */
        long ticket;
        /** An epoch by which readers could no longer find the blocks, or {@code UNSET} while the journal is awaited. */
        long epoch = UNSET;
    }
}
