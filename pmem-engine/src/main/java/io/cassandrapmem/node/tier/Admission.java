package io.cassandrapmem.node.tier;

import com.google.common.cache.CacheBuilder;
import com.google.common.primitives.Ints;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.atomic.LongAdder;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.utils.memory.HeapCloner;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the entries of a heap's partial copies, in the manner of TinyLFU. While there is room, every miss is filled.
 * After that, a miss is filled only if its key is read clearly more often than the entries of a sample, and the
 * rarest entries of such samples are evicted. So a scan of keys, each of which is read once, displaces nothing.
 *
 * <p>Any thread may count reads. Only the {@link Keeper}'s thread calls the other methods.
 */
final class Admission {
    private static final int SAMPLE_ENTRIES = 8;
    private static final int MAX_WAITING = 4096;

    /** The sketch ages after this many reads for each entry, or sooner if its counters would fill up. */
    private static final int READS_PER_ENTRY = 16;

    private static final int LEAST_READS_PER_AGE = 10_000;
    private static final int HEAP_BYTES_PER_SKETCH_BYTE = 64;
    private static final int JAVA_HEAP_BYTES_PER_SKETCH_BYTE = 64;

    /** A key that is read this much more often than the rarest sampled entry is worth filling at full speed. */
    private static final int CLEAR_LEAD = 10;

    /** A key passes the bar at the latest when it is read twice as often as the rarest sampled entry, plus this. */
    private static final int LEAD_BEYOND_CHANCE = 5;

    private final FrequencySketch sketch;

    /** The reads since the sketch last aged. */
    private final LongAdder hits = new LongAdder();

    private final LongAdder misses = new LongAdder();
    private final Queue<Miss> waiting = new ArrayBlockingQueue<>(MAX_WAITING);

    /** The hashes of partitions that have proved too large, so that they are not read again at every miss. */
    private final Set<Long> tooLarge = Collections.newSetFromMap(CacheBuilder.newBuilder()
            .maximumSize(MAX_WAITING)
            .expireAfterWrite(Duration.ofMinutes(10))
            .<Long, Boolean>build()
            .asMap());

    /** A miss is queued only if its key's frequency is above this. */
    private volatile int bar;

    Admission(long heapBytes) {
        this.sketch = new FrequencySketch(Math.min(
                heapBytes / HEAP_BYTES_PER_SKETCH_BYTE,
                Runtime.getRuntime().maxMemory() / JAVA_HEAP_BYTES_PER_SKETCH_BYTE));
    }

    void countHit(long hash) {
        hits.increment();
        sketch.increment(hash);
    }

    /** Counts a miss, and queues a fill if the key may be worth one. The fill is skipped if the queue is full. */
    void countMiss(HotCopy copy, DecoratedKey key) {
        misses.increment();
        if ((sketch.increment(copy.hashOf(key)) > bar || !copy.isPartial()) && waiting.size() < MAX_WAITING) {
            // The key's bytes may be part of a network buffer.
            waiting.offer(new Miss(copy, HeapCloner.instance.clone(key)));
        }
    }

    /** Ages the sketch if that is due, and lowers the bar if there is room again. */
    void review(Room room) {
        long entries = room.copies().stream()
                .mapToLong(copy -> copy.generation().partitionCount())
                .sum();
        if (hits.sum() + misses.sum()
                > Math.max(LEAST_READS_PER_AGE, Math.min(entries * READS_PER_ENTRY, sketch.counters() / 2))) {
            hits.reset();
            misses.reset();
            sketch.age();
            bar /= 2;
        }
        if (room.isAmple()) {
            bar = 0;
        }
    }

    /** Returns the part of the recent reads that a partial copy has answered. */
    double hitRate() {
        double answered = (double) hits.sum();
        return answered / (answered + (double) misses.sum() + 1);
    }

    @Nullable
    Miss nextMiss() {
        return waiting.poll();
    }

    /**
     * Fills a missed key if the key is worth its room.
     *
     * @return whether more such fills are worth much of a core
     */
    boolean admit(Miss miss, Room room) {
        HotCopy copy = miss.copy;
        long hash = copy.hashOf(miss.key);
        if (copy.entries.knows(miss.key) || tooLarge.contains(hash)) {
            return true;
        }
        if (!copy.isPartial()) {
            copy.upkeep.fill(miss.key, room);
            return true;
        }
        int rarest = room.isAmple() ? 0 : resetBar(room);
        int frequency = sketch.frequency(hash);
        if ((room.isAmple() || frequency > bar) && !copy.upkeep.fill(miss.key, room)) {
            tooLarge.add(hash);
        }
        return room.isAmple() || frequency >= rarest + CLEAR_LEAD;
    }

    /** Sets the bar from a new sample of entries, and returns the frequency of the rarest of them. */
    private int resetBar(Room room) {
        HotCopy sampled = room.pickPartial();
        int[] frequencies = sampled == null
                ? new int[0]
                : sampled.upkeep.sample(SAMPLE_ENTRIES).stream()
                        .mapToInt(entry -> frequency(sampled, entry))
                        .sorted()
                        .toArray();
        int rarest = frequencies.length == 0 ? 0 : frequencies[0];
        int typical = frequencies.length == 0 ? 0 : frequencies[frequencies.length / 2];
        bar = Ints.min(typical + 1, 2 * rarest + LEAD_BEYOND_CHANCE, FrequencySketch.MAX_FREQUENCY - 1);
        return rarest;
    }

    /** Evicts the rarest of a partial copy's next entries. Returns false if the copy has no entry. */
    boolean evictOne(HotCopy copy, Room room) {
        Optional<StoredPartition> rarest = copy.upkeep.sample(SAMPLE_ENTRIES).stream()
                .min(Comparator.comparingInt(entry -> frequency(copy, entry)));
        rarest.ifPresent(entry -> {
            copy.entries.evict(entry.partitionKey());
            copy.table.counts.evictions.increment();
            room.add(copy, -entry.sizeBytes());
        });
        return rarest.isPresent();
    }

    private int frequency(HotCopy copy, StoredPartition entry) {
        return sketch.frequency(copy.hashOf(entry.partitionKey()));
    }

    /** A read that the copy could not answer. */
    static final class Miss {
        final HotCopy copy;
        final DecoratedKey key;

        private Miss(HotCopy copy, DecoratedKey key) {
            this.copy = copy;
            this.key = key;
        }
    }
}
