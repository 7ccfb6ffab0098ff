package io.cassandrapmem.operations;

import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import io.cassandrapmem.partition.KeyRange;
import io.cassandrapmem.partition.StoredPartition;
import io.cassandrapmem.store.Generation;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.utils.EstimatedHistogram;

/**
 * Figures of a table's generations that are not worth a walk. Tokens are hashes, so the first partitions of a range are a
 * random sample of it, and how far they reach tells how many there are.
 */
final class Estimates {
    /** For a standard error of 2.5%. */
    private static final int SAMPLE_PARTITIONS = 1600;

    private static final int SAMPLE_ROWS = 100;
    /** As many as an SSTable's histogram of partition sizes has. */
    private static final int BUCKETS = 155;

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
        Iterator<StoredPartition> partitions = generation.scan(KeyRange.of(List.of(range)));
        long count = 0;
        long bytes = 0;
        double scale = 1;
        while (partitions.hasNext()) {
            StoredPartition partition = partitions.next();
            bytes += partition.sizeBytes();
            if (++count == SAMPLE_PARTITIONS && isHashed) {
                scale = range.left.size(range.right)
                        / range.left.size(partition.partitionKey().getToken());
                break;
            }
        }
        estimate.partitions += Math.min(Math.round(count * scale), generation.partitionCount());
        estimate.bytes += Math.min(Math.round(bytes * scale), generation.sizeBytes());
    }

    List<DecoratedKey> keySamples(Range<Token> range, int interval) {
        List<DecoratedKey> samples = new ArrayList<>();
        forEachGeneration(generation -> Iterators.partition(generation.scan(KeyRange.of(List.of(range))), interval)
                .forEachRemaining(run -> samples.add(run.get(0).partitionKey())));
        return samples;
    }

    /** Of a sample, scaled to the number of partitions. */
    EstimatedHistogram histogram(ToLongFunction<StoredPartition> measure) {
        long[] buckets = new long[BUCKETS + 1];
        forEachGeneration(generation -> {
            EstimatedHistogram sample = new EstimatedHistogram(BUCKETS);
            Iterators.limit(generation.scan(KeyRange.ALL), SAMPLE_PARTITIONS)
                    .forEachRemaining(partition -> sample.add(measure.applyAsLong(partition)));
            double scale = (double) generation.partitionCount() / Math.max(1, sample.count());
            long[] counts = sample.getBuckets(false);
            Arrays.setAll(buckets, bucket -> buckets[bucket] + Math.round(counts[bucket] * scale));
        });
        return new EstimatedHistogram(buckets);
    }

    /** Beyond its first rows, a partition is taken to go on as it began. */
    static long cellsOf(StoredPartition partition) {
        try (UnfilteredRowIterator content = partition.unfilteredIterator()) {
            Iterator<Row> rows = Iterators.filter(content, Row.class);
            long cells = Iterables.size(content.staticRow().cells());
            long bytes = 0;
            for (int read = 0; read < SAMPLE_ROWS && rows.hasNext(); read++) {
                Row row = rows.next();
                cells += Iterables.size(row.cells());
                bytes += partition.sizeBytesOf(row);
            }
            return rows.hasNext() ? cells * partition.sizeBytes() / bytes : cells;
        }
    }

    private void forEachGeneration(Consumer<Generation> action) {
        generations.forEach(generation -> generation.whileHeld(() -> action.accept(generation)));
    }
}
