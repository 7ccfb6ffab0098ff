package io.cassandrapmem.node.operations;

import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.apache.cassandra.utils.EstimatedHistogram;

/**
 * Some partitions of a generation, from which histograms of their sizes and cells can be made without reading the heap again.
 * Of those that fall into the same buckets of both histograms it keeps only one, and their number.
 *
 * <p>One thread fills it and then publishes it. After that it does not change.
 */
final class PartitionSample {
    /** As many as an SSTable's histogram of partition sizes has. */
    static final int BUCKETS = 155;

    private static final long[] BUCKET_BOUNDS = new EstimatedHistogram(BUCKETS).getBucketOffsets();
    /** A sample is out of date when its generation has grown or shrunk by one part in this many. */
    private static final int TOLERATED_CHANGE = 16;

    private final long partitionsThen;
    private final long sizeBytesThen;
    private final Map<List<Integer>, Group> groups = new HashMap<>();
    private int count;

    private static final class Group {
        final StoredPartition example;
        int count;

        Group(StoredPartition example) {
            this.example = example;
        }
    }

    PartitionSample(Generation generation) {
        this.partitionsThen = generation.partitionCount();
        this.sizeBytesThen = generation.sizeBytes();
    }

    void add(StoredPartition partition) {
        List<Integer> buckets = List.of(bucketOf(partition.sizeBytes()), bucketOf(partition.estimateCells()));
        groups.computeIfAbsent(buckets, absent -> new Group(partition)).count++;
        count++;
    }

    boolean stillDescribes(Generation generation) {
        return isNear(partitionsThen, generation.partitionCount()) && isNear(sizeBytesThen, generation.sizeBytes());
    }

    /** Adds its histogram, scaled to a number of partitions, to another. */
    void addTo(long[] buckets, ToLongFunction<StoredPartition> measure, long partitions) {
        long[] own = new long[buckets.length];
        groups.values().forEach(group -> own[bucketOf(measure.applyAsLong(group.example))] += group.count);
        double scale = (double) partitions / Math.max(1, count);
        Arrays.setAll(buckets, bucket -> buckets[bucket] + Math.round(own[bucket] * scale));
    }

    private static int bucketOf(long value) {
        int index = Arrays.binarySearch(BUCKET_BOUNDS, value);
        return index < 0 ? ~index : index;
    }

    private static boolean isNear(long then, long now) {
        return Math.abs(now - then) <= then / TOLERATED_CHANGE;
    }
}
