package io.cassandrapmem.tool;

import io.cassandrapmem.art.tree.Sweep;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/**
 * Collects the partitions that damage has made unreachable from their trees, in sorted batches that can each become an
 * SSTable. A sweep finds the partitions in no order, and a batch ends when its keys fill the memory budget. Not thread-safe.
 */
final class StrayPartitions {
    /** The memory that one waiting partition takes, apart from its key's bytes, which are held twice. */
    private static final int OVERHEAD_BYTES = 128;

    private final Store store;
    private final long batchBytes;
    private final BiConsumer<Generation, Collection<Sweep.Stray>> batches;
    /** The partitions of the next batches, keyed by the name of their tree and then by their own key. */
    private final Map<String, NavigableMap<byte[], Sweep.Stray>> waiting = new TreeMap<>();

    private long waitingBytes;

    /** @param batches takes partitions of one generation, in token order */
    StrayPartitions(Store store, long batchBytes, BiConsumer<Generation, Collection<Sweep.Stray>> batches) {
        this.store = store;
        this.batchBytes = batchBytes;
        this.batches = batches;
    }

    void sweep(Findings findings) {
        Sweep.run(store.forest(), this::add, findings::add);
        handOver();
    }

    /** A key is found twice only if a commit to it was never acknowledged, so either version is a correct result. */
    private void add(Sweep.Stray stray) {
        byte[] key = stray.key();
        waiting.computeIfAbsent(stray.treeName, name -> new TreeMap<>(Arrays::compareUnsigned))
                .put(key, stray);
        waitingBytes += 2L * key.length + OVERHEAD_BYTES;
        if (waitingBytes >= batchBytes) {
            handOver();
        }
    }

    /** Passes on a batch for each generation. It skips the catalogue's entries, which were read when the store was opened. */
    private void handOver() {
        waiting.forEach((tree, strays) -> store.ownerOf(tree)
                .filter(Generation::isSole)
                .ifPresent(owner -> batches.accept(owner, strays.values())));
        waiting.clear();
        waitingBytes = 0;
    }
}
