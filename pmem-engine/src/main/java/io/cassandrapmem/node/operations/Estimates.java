package io.cassandrapmem.node.operations;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.utils.EstimatedHistogram;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Estimates partition counts, sizes and histograms of a table's generations, where exact values are not worth a full
 * scan. With a hashing partitioner, the first partitions of a token range are a random sample of the range, and the
 * fraction of the range that they span gives the total count. With an order-preserving partitioner, all partitions of a
 * range are counted.
 *
 * <p>No estimate reads a large value. An estimate that hits damage logs a warning and answers from the partitions read
 * so far. It must not throw, because Cassandra gathers the estimates of all tables in one task.
 *
 * <p>Any thread may call it. The only shared mutable state is the thread-safe cache of samples.
 */
final class Estimates {
    private static final Logger LOG = LoggerFactory.getLogger(Estimates.class);

    /** The sample size that gives a standard error of 2.5%. */
    private static final int SAMPLE_PARTITIONS = 1600;

    /**
     * The latest sample of each generation, cached because five gauges of a table each ask for a histogram whenever
     * metrics are collected. Entries expire by age: a sample refers to its generation, so weak keys would never be
     * cleared.
     */
    private static final Cache<Generation, PartitionSample> SAMPLES =
            CacheBuilder.newBuilder().expireAfterWrite(1, TimeUnit.MINUTES).build();

    private final List<Generation> generations;

    /**
     * The estimated partitions and bytes of some ranges. Not thread-safe: the thread that asks for it adds up the
     * totals.
     */
    static final class Estimate {
        long partitions;
        long bytes;
    }

    Estimates(List<Generation> generations) {
        this.generations = generations;
    }

    Estimate of(Collection<Range<Token>> ranges) {
        Estimate estimate = new Estimate();
        forEachGeneration(generation -> Range.normalize(ranges).forEach(range -> add(generation, range, estimate)));
        return estimate;
    }

    private static void add(Generation generation, Range<Token> range, Estimate estimate) {
        Estimate seen = new Estimate();
        double scale = sample(generation, range, SAMPLE_PARTITIONS, partition -> {
            seen.bytes += partition.rawBytes();
            seen.partitions++;
        });
        estimate.partitions += Math.min(Math.round(seen.partitions * scale), generation.partitionCount());
        estimate.bytes += Math.min(Math.round(seen.bytes * scale), generation.rawBytes());
    }

    /** Passes on the first partitions of a range, and returns how many of the range's partitions each stands for. */
    static double sample(Generation generation, Range<Token> range, int count, Consumer<StoredPartition> sample) {
        boolean isHashed = !range.left.getPartitioner().preservesOrder();
        double[] scale = {1};
        untilDamage(generation, () -> {
            Iterator<StoredPartition> partitions = scanKeys(generation, range);
            for (long seen = 1; partitions.hasNext(); seen++) {
                StoredPartition partition = partitions.next();
                sample.accept(partition);
                if (seen == count && isHashed) {
                    scale[0] = range.left.size(range.right)
                            / range.left.size(partition.partitionKey().getToken());
                    break;
                }
            }
        });
        return scale[0];
    }

    /** Returns the raw bytes that incremental repair has covered, or those that it has not. */
    long bytes(boolean repaired) {
        long[] bytes = {0};
        forEachGeneration(generation -> {
            double share = RepairedShare.of(generation);
            bytes[0] += Math.round((double) generation.rawBytes() * (repaired ? share : 1 - share));
        });
        return bytes[0];
    }

    List<DecoratedKey> keySamples(Range<Token> range, int interval) {
        List<DecoratedKey> samples = new ArrayList<>();
        forEachGeneration(generation -> {
            Iterator<StoredPartition> partitions = scanKeys(generation, range);
            while (partitions.hasNext()) {
                samples.add(partitions.next().partitionKey());
                Iterators.advance(partitions, interval - 1);
            }
        });
        return samples;
    }

    /**
     * Returns the histogram of a sample of each generation, scaled up to the generation's number of partitions.
     *
     * @param measure {@link StoredPartition#rawBytes} or {@link #cellsOf}, the only measures by which a sample groups
     *     partitions
     */
    EstimatedHistogram histogram(ToLongFunction<StoredPartition> measure) {
        long[] buckets = new long[PartitionSample.BUCKETS + 1];
        forEachGeneration(generation -> sampleOf(generation).addTo(buckets, measure, generation.partitionCount()));
        return new EstimatedHistogram(buckets);
    }

    static long cellsOf(StoredPartition partition) {
        return partition.estimateCells();
    }

    private static PartitionSample sampleOf(Generation generation) {
        PartitionSample cached = SAMPLES.getIfPresent(generation);
        if (cached != null && cached.stillDescribes(generation)) {
            return cached;
        }
        PartitionSample sample = new PartitionSample(generation);
        untilDamage(
                generation,
                () -> Iterators.limit(generation.scanKeys(KeyRange.ALL), SAMPLE_PARTITIONS)
                        .forEachRemaining(sample::add));
        SAMPLES.put(generation, sample);
        return sample;
    }

    private static Iterator<StoredPartition> scanKeys(Generation generation, Range<Token> range) {
        return Iterators.concat(Iterators.transform(KeyRange.of(List.of(range)).iterator(), generation::scanKeys));
    }

    private void forEachGeneration(Consumer<Generation> action) {
        generations.forEach(
                generation -> generation.whileHeld(() -> untilDamage(generation, () -> action.accept(generation))));
    }

    private static void untilDamage(Generation generation, Runnable read) {
        try {
            read.run();
        } catch (HeapDamagedException | FormatException e) {
            NoSpamLogger.log(
                    LOG,
                    NoSpamLogger.Level.WARN,
                    "estimates of " + generation.tableId(),
                    1,
                    TimeUnit.MINUTES,
                    "The size estimates of {} leave out what is damaged. Run nodetool scrub on it. {}",
                    generation.format().metadata(),
                    e.getMessage());
        }
    }
}
