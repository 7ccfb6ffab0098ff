package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import java.util.OptionalLong;

/**
 * What every segment repeats of the superblock, so that it can be read without the first: the number of shards, and the boot
 * in which the heap is open.
 *
 * <p>Every segment is marked open before the first commit that could touch it, and none is marked closed before all commits
 * are durable in place. So any one segment speaks for all. Segments of format 1 have no copy until they are opened.
 */
final class SuperblockCopy {
    private static final long CLOSED = 0;

    private SuperblockCopy() {}

    /** Marks the segments from an extent on. */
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
     * Whether the segments show every acknowledged commit without a replay. A commit is applied before it is acknowledged, so
     * only a reboot while the heap was open can have undone one.
     */
    static boolean needsNoReplay(Medium medium, long bootHash) {
        OptionalLong openedIn = firstReadable(medium, Layout.SEGMENT_OPENED_IN);
        return openedIn.equals(OptionalLong.of(CLOSED)) || openedIn.equals(OptionalLong.of(openedIn(bootHash)));
    }

    /** A word of the head of the first segment in which it passes its check. */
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
                // Both words lie in one cache line.
                CheckedWord.store(medium, Layout.extent(extent) + Layout.SEGMENT_SHARDS, shards);
                CheckedWord.persist(medium, Layout.extent(extent) + Layout.SEGMENT_OPENED_IN, openedIn);
            }
        }
    }

    private static long openedIn(long bootHash) {
        return bootHash | 1;
    }
}
