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
 * The partitions to which damage has cut the path, sorted into batches that can each become an SSTable. A sweep finds them in
 * no order, and only so many of their keys are held at a time. One thread uses an instance.
 */
final class StrayPartitions {
    /** What a key costs in memory besides its bytes, which are held twice. */
    private static final int OVERHEAD_BYTES = 128;

    private final Store store;
    private final long batchBytes;
    private final BiConsumer<Generation, Collection<Sweep.Stray>> batches;
    /** By the name of their trees. */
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

    /** A key comes twice only from a commit that was never acknowledged, and either of its versions will do. */
    private void add(Sweep.Stray stray) {
        byte[] key = stray.key();
        waiting.computeIfAbsent(stray.treeName, name -> new TreeMap<>(Arrays::compareUnsigned))
                .put(key, stray);
        waitingBytes += 2L * key.length + OVERHEAD_BYTES;
        if (waitingBytes >= batchBytes) {
            handOver();
        }
    }

    /** The entries of the catalogue have no generation, and were read when the store was opened. */
    private void handOver() {
        waiting.forEach(
                (tree, strays) -> store.ownerOf(tree).ifPresent(owner -> batches.accept(owner, strays.values())));
        waiting.clear();
        waitingBytes = 0;
    }
}
