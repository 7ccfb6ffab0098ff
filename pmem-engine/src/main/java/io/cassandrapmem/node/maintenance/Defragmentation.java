package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.art.tree.Forest;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/**
 * Decides when a shard's sparse pages are worth a walk of its trees. Some <b>slack</b>, the free space in a shard's own
 * pages, is always there, so only what has come since the last walk counts.
 */
final class Defragmentation {
    private static final int USUAL_SHARE = 8;
    private static final int URGENT_SHARE = 32;
    private static final long LEAST_GAIN_BYTES = 256 << 10;

    private final Forest forest;
    private final AtomicLongArray settledSlackBytes;

    Defragmentation(Forest forest) {
        this.forest = forest;
        this.settledSlackBytes = new AtomicLongArray(forest.heap().shardCount());
    }

    /** The most that the walks which are due can give back. */
    long dueBytes(boolean urgent) {
        return IntStream.range(0, settledSlackBytes.length())
                .mapToLong(shard -> dueBytes(shard, urgent))
                .sum();
    }

    /** Walks the shard that has most to give. Returns whether any was due. */
    boolean walkOne(boolean urgent, BooleanSupplier pace) {
        int best = 0;
        for (int shard = 1; shard < settledSlackBytes.length(); shard++) {
            best = dueBytes(shard, urgent) > dueBytes(best, urgent) ? shard : best;
        }
        if (dueBytes(best, urgent) == 0) {
            return false;
        }
        try {
            forest.defragment(best, worthBytes(best, urgent) / 2, pace);
        } finally {
            settledSlackBytes.set(best, slackBytes(best));
        }
        return true;
    }

    private long dueBytes(int shard, boolean urgent) {
        long slack = slackBytes(shard);
        long fresh = slack - settledSlackBytes.accumulateAndGet(shard, slack, Math::min);
        return fresh >= worthBytes(shard, urgent) ? fresh : 0;
    }

    private long worthBytes(int shard, boolean urgent) {
        return Math.max(
                LEAST_GAIN_BYTES, forest.heap().shard(shard).ownedBytes() / (urgent ? URGENT_SHARE : USUAL_SHARE));
    }

    private long slackBytes(int shard) {
        return forest.heap().shard(shard).ownedBytes()
                - forest.heap().shard(shard).usedBytes();
    }
}
