package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.medium.ArrayMedium;
import io.cassandrapmem.node.index.HeapIndex;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import io.cassandrapmem.storage.store.Training;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.lifecycle.SSTableSet;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.utils.FBUtilities;

/**
 * The space that the rows of a table's SSTables would take in a heap, with the table's indexes. Each of the
 * {@link SSTableSlices} is stored in a scratch heap on the Java heap, purged, compressed and measured. So the estimate
 * needs no model of the format, and cannot drift from it. Immutable.
 */
public final class HeapEstimate {
    private static final int MOST_TRAINING_BYTES = 8 << 20;

    /** The size of the SSTables without their compression. */
    public final long uncompressedBytes;

    public final long heapBytes;

    private HeapEstimate(long uncompressedBytes, long heapBytes) {
        this.uncompressedBytes = uncompressedBytes;
        this.heapBytes = heapBytes;
    }

    /** Reads a few megabytes of the SSTables, on the calling thread. The table's keys must suit a heap. */
    public static HeapEstimate of(ColumnFamilyStore table, boolean compression) {
        try (ColumnFamilyStore.RefViewFragment view =
                table.selectAndReference(View.selectFunction(SSTableSet.CANONICAL))) {
            SSTableSlices sstables = new SSTableSlices(view.sstables, table.getPartitioner());
            List<Range<Token>> slices = sstables.choose();
            Optional<CompressionDictionary> dictionary =
                    compression ? train(table, sstables, slices) : Optional.empty();
            double heapBytesPerByte = slices.stream()
                    .mapToDouble(slice -> measure(table, sstables, slice, dictionary))
                    .average()
                    .orElseThrow();
            return new HeapEstimate(sstables.totalBytes, Math.round(heapBytesPerByte * (double) sstables.totalBytes));
        }
    }

    private static Optional<CompressionDictionary> train(
            ColumnFamilyStore table, SSTableSlices sstables, List<Range<Token>> slices) {
        // A fixed seed gives the same SSTables the same estimate.
        Random random = new Random(0);
        List<Range<Token>> shuffled = new ArrayList<>(slices);
        Collections.shuffle(shuffled, random);
        try (Heap heap = scratchHeap()) {
            Generation generation = generationIn(heap, table);
            for (int i = 0; i < shuffled.size() && heap.usedBytes() < MOST_TRAINING_BYTES; i++) {
                sstables.read(shuffled.get(i), generation::put);
            }
            return Training.of(generation, random).choose(Optional.empty());
        }
    }

    /** Returns the heap space for each byte of a slice. */
    private static double measure(
            ColumnFamilyStore table,
            SSTableSlices sstables,
            Range<Token> slice,
            Optional<CompressionDictionary> dictionary) {
        try (Heap heap = scratchHeap()) {
            Generation generation = generationIn(heap, table);
            table.indexManager.listIndexes().stream()
                    .flatMap(index -> HeapIndex.of(table, index).stream())
                    .forEach(index -> generation.indexes().attach(index.definition, index));
            long readBytes = sstables.read(slice, generation::put);
            long nowSecond = FBUtilities.nowInSeconds();
            PurgeRules rules = PurgeRules.ofWholeTable(nowSecond, table.gcBefore(nowSecond));
            generation
                    .trees()
                    .forEach(tree -> tree.purge(rules, Integer.MAX_VALUE, () -> true, failure -> {
                        throw failure;
                    }));
            dictionary.ifPresent(generation.compression()::switchTo);
            while (!generation.compression().isUniform()) {
                generation.compression().recompressSome(() -> true);
            }
            // The dictionary is stored once for the table, and not once for each slice.
            double dictionaryShare =
                    (double) generation.compression().sizeBytes() / (double) Math.max(1, sstables.totalBytes);
            return (double) (generation.sizeBytes() - generation.compression().sizeBytes())
                            / (double) Math.max(1, readBytes)
                    + dictionaryShare;
        }
    }

    private static Heap scratchHeap() {
        return Heap.open(
                new ArrayMedium(),
                new HeapOptions(HeapOptions.MAX_SIZE_BYTES)
                        .shards(1)
                        .durability(Durability.PROCESS)
                        .withoutThreads());
    }

    private static Generation generationIn(Heap heap, ColumnFamilyStore table) {
        return Store.open(heap, occupied -> {}).newGeneration(table::metadata);
    }
}
