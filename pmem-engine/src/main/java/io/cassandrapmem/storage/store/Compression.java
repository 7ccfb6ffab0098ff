package io.cassandrapmem.storage.store;

import com.google.common.collect.Iterators;
import com.google.common.collect.PeekingIterator;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.Recompression;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.UnaryOperator;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.db.DecoratedKey;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The compression dictionaries of one generation, from their storing to their freeing. A dictionary's life has four
 * steps, and a crash after any of them loses nothing:
 *
 * <ol>
 *   <li>Both {@linkplain DictionaryCopies copies} are stored. The next open drops them unless step 2 has followed.
 *   <li>The catalogue lists the dictionary as current. Only then do writers get it.
 *   <li>Once another dictionary, or none, is current, a <b>pass</b> recompresses whatever is stored in another form.
 *       After a restart, the pass begins again.
 *   <li>The catalogue stops listing the dictionary, once all commits of the pass are durable. The copies are dropped.
 * </ol>
 *
 * <p>A count of each dictionary's users would save the pass, but a deletion drops a wide partition without reading it.
 *
 * <p>Thread-safe. Readers and writers use only the volatile {@link #compressor}. All other methods need a hold on the
 * generation. They take this object's monitor, before the generation's.
 */
public final class Compression {
    private static final Logger LOG = LoggerFactory.getLogger(Compression.class);
    private static final int TURN_BYTES = 1 << 20;
    /** What looking at a partition costs, as a number of bytes. */
    private static final int PARTITION_BYTES = 256;

    private static final int KEEP_FREE_DIVISOR = 5;
    private static final int NEGLIGIBLE_DIVISOR = 100;

    private final Generation generation;
    private final CatalogueEntry catalogueEntry;
    private volatile Compressor compressor = new Compressor(Map.of(), Compressor.PLAIN);

    /** The last partition that the pass has finished, or null if there is none. */
    @GuardedBy("this")
    private @Nullable DecoratedKey doneUpTo;

    /** The unfinished work on the partition after {@link #doneUpTo}, and that partition's key. */
    @GuardedBy("this")
    private @Nullable Recompression work;

    @GuardedBy("this")
    private @Nullable DecoratedKey workKey;

    Compression(Generation generation, CatalogueEntry catalogueEntry) {
        this.generation = generation;
        this.catalogueEntry = catalogueEntry;
    }

    /**
     * Reads the dictionaries when the store is opened. Rows whose dictionary is lost read as damaged.
     *
     * @param isWritable false for an offline tool, whose own sweep must find only partitions
     */
    void load(boolean isWritable) {
        Map<Integer, CompressionDictionary> loaded = new HashMap<>();
        state().checksums.forEach((id, checksum) -> {
            DictionaryCopies copies = copiesOf(id, checksum);
            copies.tag();
            copies.load()
                    .or(copies::sweep)
                    .ifPresentOrElse(
                            bytes -> loaded.put(id, new CompressionDictionary(bytes)),
                            () -> LOG.error("Both copies of {} are lost", copies));
            if (!isWritable) {
                copies.untag();
            }
        });
        compressor = new Compressor(loaded, state().currentId);
    }

    Compressor compressor() {
        return compressor;
    }

    private CompressionState state() {
        return catalogueEntry.compression();
    }

    private DictionaryCopies copiesOf(int id, int checksum) {
        return new DictionaryCopies(generation.store().forest(), generation.number(), id, checksum);
    }

    /** Returns the dictionary that compresses what is written now, if there is one. */
    public Optional<CompressionDictionary> current() {
        return Optional.ofNullable(compressor.current());
    }

    /** Returns the number of stored dictionaries, which is above one only during a pass. */
    public int dictionaryCount() {
        return state().checksums.size();
    }

    /** Returns the size of the stored dictionaries. */
    public long sizeBytes() {
        return state().checksums.entrySet().stream()
                .mapToLong(
                        listed -> copiesOf(listed.getKey(), listed.getValue()).sizeBytes())
                .sum();
    }

    /** Returns false while {@link #recompressSome} has work to do. */
    public boolean isUniform() {
        return state().isUniform;
    }

    boolean isLeftover(String role) {
        return DictionaryCopies.isLeftover(role, state());
    }

    /**
     * Switches to the dictionary that {@code choice} returns for the current one. No other switch can come between the
     * two, so a dictionary from rows that have since been erased cannot replace a newer one.
     *
     * @return whether the dictionary has changed
     */
    public synchronized boolean review(UnaryOperator<Optional<CompressionDictionary>> choice) {
        Optional<CompressionDictionary> chosen = choice.apply(current());
        boolean differs = !chosen.equals(current());
        if (differs) {
            switchTo(chosen.orElse(null));
        }
        return differs;
    }

    /** Makes later writes use a new dictionary, or none. Does nothing for a generation that has had no write. */
    public synchronized void switchTo(@Nullable CompressionDictionary dictionary) {
        if (!generation.isRecorded() || (dictionary == null && state().currentId == Compressor.PLAIN)) {
            return;
        }
        Map<Integer, CompressionDictionary> all = new HashMap<>(compressor.dictionaries());
        if (dictionary == null) {
            publish(state().withNoneCurrent(), all);
        } else {
            int checksum = DictionaryCopies.checksumOf(dictionary.bytes());
            CompressionState next = state().with(checksum);
            all.put(next.currentId, dictionary);
            try {
                copiesOf(next.currentId, checksum).keep(dictionary.bytes());
                publish(next, all);
            } catch (HeapFullException e) {
                dropLeftovers();
                throw e;
            }
        }
        doneUpTo = null;
        work = null;
    }

    @GuardedBy("this")
    private void publish(CompressionState next, Map<Integer, CompressionDictionary> dictionaries) {
        synchronized (generation) {
            catalogueEntry.setCompression(next);
        }
        compressor = compressor.followedBy(dictionaries, next.currentId);
    }

    /**
     * Continues the pass for a bounded time, and frees the outdated dictionaries at its end. After a failure, the next
     * call continues with the partition that has failed.
     *
     * @param pace called before each partition and each commit; may sleep, and returns false to stop
     * @return the stored size of the partitions that this call has finished
     * @throws HeapFullException if the heap is too full for the pass, which uses none of the heap's reserve
     */
    public synchronized long recompressSome(BooleanSupplier pace) {
        if (isUniform()) {
            return 0;
        }
        requireRoomToExpand();
        // A write that took the previous dictionary may still be under way, and the scan must see its result.
        awaitCommits();
        PeekingIterator<StoredPartition> partitions =
                Iterators.peekingIterator(generation.scanKeys(new KeyRange(doneUpTo, false, null, true)));
        long doneBytes = 0;
        for (long costBytes = 0; costBytes < TURN_BYTES && partitions.hasNext() && pace.getAsBoolean(); ) {
            StoredPartition partition = partitions.peek();
            if (work == null || !partition.partitionKey().equals(workKey)) {
                work = partition.recompression();
                workKey = partition.partitionKey();
            }
            costBytes += PARTITION_BYTES + (work == null ? 0 : work.step());
            if (work == null || work.isDone()) {
                work = null;
                doneUpTo = partitions.next().partitionKey();
                doneBytes += partition.sizeBytes();
            }
        }
        awaitCommits();
        if (!partitions.hasNext()) {
            freeOutdated();
        }
        return doneBytes;
    }

    /** Decompressing a table must not fill the heap, which would spill tables. A hot copy evicts entries instead. */
    private void requireRoomToExpand() {
        Heap heap = generation.store().heap();
        if (current().isEmpty()
                && dictionaryCount() > 0
                && generation.role().equals(Role.SOLE)
                && heap.freeBytes() < heap.usableBytes() / KEEP_FREE_DIVISOR
                && generation.savedBytes() > heap.usableBytes() / NEGLIGIBLE_DIVISOR) {
            throw new HeapFullException("Some rows of " + generation.format().metadata()
                    + " stay compressed, because the heap in " + heap.location()
                    + " has less than a fifth of its space free. Raise `size`, or delete data.");
        }
    }

    private void awaitCommits() {
        Heap heap = generation.store().heap();
        for (int shard = 0; shard < heap.shardCount(); shard++) {
            heap.shard(shard).commit(Priority.RECLAIM, commit -> {});
        }
    }

    @GuardedBy("this")
    private void freeOutdated() {
        CompressionState next = state().uniform();
        Map<Integer, CompressionDictionary> kept = new HashMap<>(compressor.dictionaries());
        kept.keySet().retainAll(next.checksums.keySet());
        publish(next, kept);
        doneUpTo = null;
        work = null;
        dropLeftovers();
    }

    private void dropLeftovers() {
        generation.store().dropTrees((number, role) -> number == generation.number() && isLeftover(role));
    }

    /** Stores a copy anew if it is damaged or badly placed, and drops the copies that a failure has left behind. */
    public synchronized void keepCopies() {
        if (!generation.isRetired()) {
            dropLeftovers();
            state().checksums
                    .forEach((id, checksum) -> Optional.ofNullable(
                                    compressor.dictionaries().get(id))
                            .ifPresent(dictionary -> copiesOf(id, checksum).keep(dictionary.bytes())));
        }
    }
}
