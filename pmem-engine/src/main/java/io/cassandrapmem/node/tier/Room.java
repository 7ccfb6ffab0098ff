package io.cassandrapmem.node.tier;

import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The space that a heap's hot copies take and may take, for one round of the {@link Keeper}. It is measured once, and
 * then adjusted by estimates. Only the keeper's thread uses it.
 */
final class Room {
    /**
     * The hot copies may fill this part of the heap. The rest is for deltas, and for the space that they leave. The
     * property is for tests, whose tables would otherwise all fit.
     */
    private static final double COPIES_FRACTION = Integer.getInteger("cassandrapmem.test.hot_ppm", 700_000) / 1e6;

    /** A partial copy admits no partition that is larger than this part of the heap. */
    private static final int LARGEST_ENTRY_DIVISOR = 100;

    /** The copies are clearly below or above their budget if they differ from it by this part of the budget. */
    private static final int MARGIN_DIVISOR = 100;

    private final Map<HotCopy, Long> sizes = new HashMap<>();
    private final long budgetBytes;
    private final long largestEntryBytes;
    private long usedBytes;

    Room(Store store, List<HotCopy> copies) {
        long usableBytes = store.heap().usableBytes();
        long soleBytes = store.soleGenerations().stream()
                .mapToLong(Generation::sizeBytes)
                .sum();
        this.budgetBytes = Math.max(0, (long) ((double) usableBytes * COPIES_FRACTION) - soleBytes);
        this.largestEntryBytes = usableBytes / LARGEST_ENTRY_DIVISOR;
        copies.forEach(copy -> add(copy, copy.generation().sizeBytes()));
    }

    void add(HotCopy copy, long bytes) {
        sizes.merge(copy, bytes, Long::sum);
        usedBytes += bytes;
    }

    /** Whether a typical entry fits without an eviction. */
    boolean isAmple() {
        return budgetBytes - usedBytes > budgetBytes / MARGIN_DIVISOR;
    }

    boolean isExceeded() {
        return usedBytes > budgetBytes;
    }

    /** A load stops only at this point, so that evictions and the load alternate in steps of a useful size. */
    boolean isFarExceeded() {
        return usedBytes - budgetBytes > budgetBytes / MARGIN_DIVISOR;
    }

    /** Returns the size up to which a copy may hold its whole table: an equal share, or all that the others leave. */
    long wholeLimitBytes(HotCopy copy) {
        return Math.max(budgetBytes / sizes.size(), sizeBytes(copy) + budgetBytes - usedBytes);
    }

    boolean exceedsWholeLimit(HotCopy copy) {
        return sizeBytes(copy) > wholeLimitBytes(copy);
    }

    /** Returns what one fill of the copy passes its pieces' sizes to, and which says whether the fill may go on. */
    LongPredicate forOneFill(HotCopy copy) {
        long sizeBefore = sizeBytes(copy);
        return bytes -> {
            add(copy, bytes);
            return copy.isPartial() ? sizeBytes(copy) - sizeBefore <= largestEntryBytes : !exceedsWholeLimit(copy);
        };
    }

    Set<HotCopy> copies() {
        return sizes.keySet();
    }

    /** Picks a partial copy, each with a chance in proportion to its size. Returns null if there is none. */
    @Nullable
    HotCopy pickPartial() {
        HotCopy picked = null;
        long seenBytes = 0;
        for (HotCopy copy : sizes.keySet()) {
            long bytes = copy.isPartial() ? sizeBytes(copy) : 0;
            if (bytes > 0) {
                seenBytes += bytes;
                picked = ThreadLocalRandom.current().nextLong(seenBytes) < bytes ? copy : picked;
            }
        }
        return picked;
    }

    private long sizeBytes(HotCopy copy) {
        return sizes.getOrDefault(copy, 0L);
    }
}
