package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import java.util.OptionalLong;

/**
 * The superblock fields that every segment repeats, so that a heap can be read without its first segment: the number of
 * shards, and either the boot in which the heap was opened or a mark that it is closed.
 *
 * <p>Every segment is marked open before the first commit that could touch it, and no segment is marked closed before
 * all commits are durable in place. So the mark of any one segment holds for the whole heap. Segments of format 1 have
 * no copy until they are opened for writing.
 */
final class SuperblockCopy {
    private static final long CLOSED = 0;

    private SuperblockCopy() {}

    /** Marks each segment that begins at or after this extent as open in the current boot. */
    static void markOpen(Medium medium, int fromExtent) {
        mark(medium, fromExtent, openedIn(CheckedWord.load(medium, Layout.BOOT)));
    }

    static void markClosed(Medium medium) {
        mark(medium, 0, CLOSED);
    }

    /** The number of shards, from the superblock or else from a copy. */
    static int shardCount(Medium medium) {
        try {
            return (int) CheckedWord.load(medium, Layout.SHARDS);
        } catch (HeapDamagedException e) {
            return (int) firstReadable(medium, Layout.SEGMENT_SHARDS).orElseThrow(() -> e);
        }
    }

    /**
     * Returns whether the segments contain every acknowledged commit without a replay. A commit is applied before it is
     * acknowledged, so its stores can be lost only if the machine rebooted while the heap was open.
     */
    static boolean needsNoReplay(Medium medium, long bootHash) {
        OptionalLong openedIn = firstReadable(medium, Layout.SEGMENT_OPENED_IN);
        return openedIn.equals(OptionalLong.of(CLOSED)) || openedIn.equals(OptionalLong.of(openedIn(bootHash)));
    }

    /**
     * Returns the word at this offset from the first segment in which the word is undamaged, or empty if there is none.
     */
    static OptionalLong firstReadable(Medium medium, int offset) {
        for (int extent : medium.firstExtents()) {
            OptionalLong value = CheckedWord.tryLoad(medium, Layout.extent(extent) + offset);
            if (value.isPresent()) {
                return value;
            }
        }
        return OptionalLong.empty();
    }

    private static void mark(Medium medium, int fromExtent, long openedIn) {
        long shards = CheckedWord.load(medium, Layout.SHARDS);
        for (int extent : medium.firstExtents()) {
            if (extent >= fromExtent) {
                // Both words lie in one cache line, so persisting the second word also persists the first.
                CheckedWord.store(medium, Layout.extent(extent) + Layout.SEGMENT_SHARDS, shards);
                CheckedWord.persist(medium, Layout.extent(extent) + Layout.SEGMENT_OPENED_IN, openedIn);
            }
        }
    }

    /** Sets the lowest bit, so that the result never equals {@link #CLOSED}. */
    private static long openedIn(long bootHash) {
        return bootHash | 1;
    }
}
