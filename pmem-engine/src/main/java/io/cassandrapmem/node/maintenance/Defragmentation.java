package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.art.tree.Forest;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/**
 * Decides when to defragment a shard, which walks all the shard's trees to move blocks out of sparse pages.
 * <b>Slack</b> is the free space inside the pages that a shard owns. Some slack always remains after a walk, so only
 * the slack that has accumulated since the last walk counts towards the next walk.
 *
 * <p>Only the maintenance thread walks. Writing threads also call {@link #dueBytes(boolean)}, through the
 * {@link FillMonitor}. No lock is needed, because each shard's baseline is updated atomically.
 */
final class Defragmentation {
    private static final int USUAL_GAIN_DIVISOR = 8;
    private static final int URGENT_GAIN_DIVISOR = 32;
    private static final long LEAST_GAIN_BYTES = 256 << 10;

    private final Forest forest;
    /** For each shard, the lowest slack that has been seen since its last walk ended. */
    private final AtomicLongArray baselineSlackBytes;

    Defragmentation(Forest forest) {
        this.forest = forest;
        this.baselineSlackBytes = new AtomicLongArray(forest.heap().shardCount());
    }

    /**
     * Returns an upper bound on the bytes that the walks which are due can free.
     *
     * @param urgent whether the heap is short of space, in which case a smaller gain makes a walk due
     */
    long dueBytes(boolean urgent) {
        return IntStream.range(0, baselineSlackBytes.length())
                .mapToLong(shard -> dueBytes(shard, urgent))
                .sum();
    }

    /**
     * Defragments the shard with the most new slack, if a walk is due.
     *
     * @param urgent whether the heap is short of space, in which case a smaller gain makes a walk due
     * @param pace is called between commits, may sleep, and stops the walk by returning false
     * @return whether a walk was due for any shard
     */
    boolean walkOne(boolean urgent, BooleanSupplier pace) {
        int best = 0;
        for (int shard = 1; shard < baselineSlackBytes.length(); shard++) {
            best = dueBytes(shard, urgent) > dueBytes(best, urgent) ? shard : best;
        }
        if (dueBytes(best, urgent) == 0) {
            return false;
        }
        try {
            forest.defragment(best, minGainBytes(best, urgent) / 2, pace);
        } finally {
            baselineSlackBytes.set(best, slackBytes(best));
        }
        return true;
    }

    private long dueBytes(int shard, boolean urgent) {
        long slack = slackBytes(shard);
        long newSlack = slack - baselineSlackBytes.accumulateAndGet(shard, slack, Math::min);
        return newSlack >= minGainBytes(shard, urgent) ? newSlack : 0;
    }

    /** Returns the new slack at which a walk of the shard becomes due. */
    private long minGainBytes(int shard, boolean urgent) {
        return Math.max(
                LEAST_GAIN_BYTES,
                forest.heap().shard(shard).ownedBytes() / (urgent ? URGENT_GAIN_DIVISOR : USUAL_GAIN_DIVISOR));
    }

    private long slackBytes(int shard) {
        return forest.heap().shard(shard).ownedBytes()
                - forest.heap().shard(shard).usedBytes();
    }
}
