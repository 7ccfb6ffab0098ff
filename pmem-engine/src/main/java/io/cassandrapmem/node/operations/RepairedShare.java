package io.cassandrapmem.node.operations;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.cassandrapmem.storage.partition.RepairRounds;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.dht.IPartitioner;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;

/**
 * The share of a generation's bytes that incremental repair has covered, estimated from the first partitions of many
 * parts of the ring, because a repair may have covered only some ranges. Immutable.
 */
final class RepairedShare {
    /** The ring is halved this many times. */
    private static final int HALVINGS = 6;

    private static final int PARTITIONS_PER_PART = 50;
    private static final long REUSE_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Cached, because several gauges ask whenever metrics are collected. */
    private static final Cache<Generation, RepairedShare> LATEST = CacheBuilder.newBuilder()
            .weakKeys()
            .expireAfterWrite(1, TimeUnit.MINUTES)
            .build();

    private final long takenNanos = System.nanoTime();
    private final RepairRounds repairs;
    private final long writtenBytes;
    private final double share;

    private RepairedShare(Generation generation) {
        this.repairs = generation.repairs();
        this.writtenBytes = generation.writtenBytes();
        long allBytes = 0;
        long repairedBytes = 0;
        for (Range<Token> part : partsOfTheRing(generation.format().metadata().partitioner)) {
            long[] seen = {0, 0};
            double scale = Estimates.sample(generation, part, PARTITIONS_PER_PART, partition -> add(partition, seen));
            allBytes += Math.round((double) seen[0] * scale);
            repairedBytes += Math.round((double) seen[1] * scale);
        }
        this.share = (double) repairedBytes / (double) Math.max(1, allBytes);
    }

    private static void add(StoredPartition partition, long[] allAndRepaired) {
        allAndRepaired[0] += partition.rawBytes();
        allAndRepaired[1] += partition.isRepaired() ? partition.rawBytes() : 0;
    }

    /** The caller must hold the generation. */
    static double of(Generation generation) {
        RepairedShare latest = LATEST.getIfPresent(generation);
        if (latest == null || !latest.stillDescribes(generation)) {
            latest = new RepairedShare(generation);
            LATEST.put(generation, latest);
        }
        return latest.share;
    }

    /** Any write ends the reuse of a share of exactly 1, which would tell a scheduler that no repair is needed. */
    private boolean stillDescribes(Generation generation) {
        return repairs.equals(generation.repairs())
                && (writtenBytes == generation.writtenBytes()
                        || (share < 1 && System.nanoTime() - takenNanos < REUSE_NANOS));
    }

    private static List<Range<Token>> partsOfTheRing(IPartitioner partitioner) {
        Stream<Range<Token>> parts =
                Stream.of(new Range<>(partitioner.getMinimumToken(), partitioner.getMinimumToken()));
        for (int i = 0; i < HALVINGS; i++) {
            parts = parts.flatMap(part -> {
                Token middle = partitioner.midpoint(part.left, part.right);
                return Stream.of(new Range<>(part.left, middle), new Range<>(middle, part.right));
            });
        }
        return parts.collect(Collectors.toList());
    }
}
