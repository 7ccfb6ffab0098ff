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
 * A sample of a generation's partitions, from which the histograms of partition sizes and cell counts can be built
 * without reading the heap again. Partitions that fall into the same bucket in both histograms form a group, for which
 * the sample keeps one example and a count.
 *
 * <p>Not thread-safe while it is filled: one thread fills the sample and then publishes it through the cache in
 * {@link Estimates}. After that the sample does not change, and any thread may read it.
 */
final class PartitionSample {
    /** The number of buckets in an SSTable's histogram of partition sizes, not counting the overflow bucket. */
    static final int BUCKETS = 155;

    private static final long[] BUCKET_BOUNDS = new EstimatedHistogram(BUCKETS).getBucketOffsets();
    /** A sample is out of date once its generation has grown or shrunk by more than one part in this many. */
    private static final int TOLERATED_CHANGE_DIVISOR = 16;

    private final long partitionsWhenSampled;
    private final long sizeBytesWhenSampled;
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
        this.partitionsWhenSampled = generation.partitionCount();
        this.sizeBytesWhenSampled = generation.rawBytes();
    }

    void add(StoredPartition partition) {
        List<Integer> buckets = List.of(bucketOf(partition.rawBytes()), bucketOf(partition.estimateCells()));
        groups.computeIfAbsent(buckets, absent -> new Group(partition)).count++;
        count++;
    }

    boolean stillDescribes(Generation generation) {
        return isNear(partitionsWhenSampled, generation.partitionCount())
                && isNear(sizeBytesWhenSampled, generation.rawBytes());
    }

    /**
     * Adds the sample's histogram of {@code measure} to {@code buckets}, scaled up to a total of {@code partitions}.
     */
    void addTo(long[] buckets, ToLongFunction<StoredPartition> measure, long partitions) {
        assert buckets.length == BUCKETS + 1 : "The histogram needs the buckets of the sample, and one for overflow";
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
        return Math.abs(now - then) <= then / TOLERATED_CHANGE_DIVISOR;
    }
}
