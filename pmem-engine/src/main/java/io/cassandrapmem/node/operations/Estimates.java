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
 * Figures of a table's generations that are not worth a walk. Tokens are hashes, so the first partitions of a range are a
 * random sample of it, and how far they reach tells how many there are.
 *
 * <p>No estimate reads a large value. One that meets damage logs it and answers from what it had read by then, because Cassandra
 * gathers the figures of all tables in one task.
 */
final class Estimates {
    private static final Logger LOG = LoggerFactory.getLogger(Estimates.class);

    /** For a standard error of 2.5%. */
    private static final int SAMPLE_PARTITIONS = 1600;

    /** Five gauges of a table ask for a histogram at each scrape. A sample refers to its generation, so entries end by age. */
    private static final Cache<Generation, PartitionSample> SAMPLES =
            CacheBuilder.newBuilder().expireAfterWrite(1, TimeUnit.MINUTES).build();

    private final List<Generation> generations;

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
        boolean isHashed = !range.left.getPartitioner().preservesOrder();
        Estimate seen = new Estimate();
        double[] scale = {1};
        untilDamage(generation, () -> {
            Iterator<StoredPartition> partitions = scanKeys(generation, range);
            while (partitions.hasNext()) {
                StoredPartition partition = partitions.next();
                seen.bytes += partition.sizeBytes();
                if (++seen.partitions == SAMPLE_PARTITIONS && isHashed) {
                    scale[0] = range.left.size(range.right)
                            / range.left.size(partition.partitionKey().getToken());
                    break;
                }
            }
        });
        estimate.partitions += Math.min(Math.round(seen.partitions * scale[0]), generation.partitionCount());
        estimate.bytes += Math.min(Math.round(seen.bytes * scale[0]), generation.sizeBytes());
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
     * Of a sample, scaled to the number of partitions.
     *
     * @param measure {@link StoredPartition#sizeBytes} or {@link #cellsOf}, the two that a sample keeps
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
