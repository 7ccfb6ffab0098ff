package io.cassandrapmem.node.maintenance;

import java.util.HashMap;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.cassandra.io.sstable.Descriptor;

/**
 * The share of each SSTable that unfinished absorbs have left in a heap. An absorb can outrun the training of a
 * dictionary and run out of room; its next attempt then needs room only for the rest. The shares are not stored, so
 * after a restart an absorb waits for room for the whole SSTable. Not thread-safe.
 */
final class PartialCopies {
    /** By SSTable and generation number. A spill takes the copied rows away with their generation. */
    private final Map<Descriptor, Map<Long, Double>> shares = new WeakHashMap<>();

    /** Every attempt starts at the SSTable's beginning, so the attempt that came furthest counts. */
    void record(Descriptor sstable, long generation, double share) {
        shares.computeIfAbsent(sstable, unknown -> new HashMap<>()).merge(generation, share, Math::max);
    }

    double missingShare(Descriptor sstable, long generation) {
        return 1 - shares.getOrDefault(sstable, Map.of()).getOrDefault(generation, 0.0);
    }
}
