package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.format.ReadDigest;
import java.nio.ByteBuffer;
import java.util.function.LongPredicate;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Digest;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.db.partitions.PurgeFunction;
import org.apache.cassandra.db.partitions.SingletonUnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterators;
import org.apache.cassandra.db.transform.Transformation;
import org.apache.cassandra.net.MessagingService;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Compares digests from stored bytes with the digests that Cassandra computes from a stock memtable. */
class ReadDigestTest {
    private static final int WRITES = 80;
    private static final int READS_PER_WRITE = 8;

    private record Read(DecoratedKey key, Slices slices, ColumnFilter columns, int limit, long now, long gcBefore) {}

    static LongStream seeds() {
        return Soak.seeds(24, 2000);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void equalsStocksForRandomCommands(long seed) {
        int compared = 0;
        try (ModelRun run = new ModelRun(seed, true)) {
            for (int step = 0; step < WRITES; step++) {
                run.clock.advance(run.random.nextInt(2));
                DecoratedKey written = run.write();
                if (seed % 2 == 0 && run.random.nextInt(15) == 0) {
                    run.alter();
                }
                for (int i = 0; i < READS_PER_WRITE; i++) {
                    Read read = randomRead(run, i == 0 ? run.updates.key() : written);
                    ReadDigest digest = fromStoredBytes(run, read);
                    if (digest != null) {
                        assertEqualsStocks(digest, run, read);
                        compared++;
                    }
                }
            }
        }
        assertThat(compared).isGreaterThan(WRITES * READS_PER_WRITE / 4);
    }

    private static Read randomRead(ModelRun run, DecoratedKey key) {
        long now = run.clock.nowSecond() + (run.random.nextBoolean() ? 0 : run.random.nextInt(70));
        return new Read(
                key,
                Stream.generate(run.updates::slices)
                        .filter(slices -> !slices.isEmpty())
                        .findFirst()
                        .orElseThrow(),
                run.updates.columnFilter(),
                run.random.nextBoolean() ? DataLimits.NO_LIMIT : 1 + run.random.nextInt(5),
                now,
                run.random.nextInt(4) == 0 ? Long.MIN_VALUE : now - run.random.nextInt(30));
    }

    /** Returns null if the slices of a wide partition are too long for the short path. */
    private static ReadDigest fromStoredBytes(ModelRun run, Read read) {
        ReadDigest digest =
                new ReadDigest(run.generation.format(), read.key.getKey(), read.columns, read.now, read.gcBefore);
        SmallPartition small = run.generation.readSmall(read.key);
        boolean isComplete = small == null
                ? run.generation.projectWide(read.key, read.slices, read.limit, digest)
                : small.project(read.slices, read.limit, digest);
        return isComplete ? digest : null;
    }

    /** Applies the steps of {@code ReadCommand.executeLocally} that decide what a digest covers. */
    private static void assertEqualsStocks(ReadDigest actual, ModelRun run, Read read) {
        UnfilteredPartitionIterator purged = Transformation.apply(
                new SingletonUnfilteredPartitionIterator(
                        run.expected(read.key).unfilteredIterator(read.columns, read.slices, false)),
                new PurgeFunction(read.now, read.gcBefore, Long.MAX_VALUE, false, false) {
                    @Override
                    protected LongPredicate getPurgeEvaluator() {
                        return timestamp -> true;
                    }
                });
        DataLimits.Counter live = DataLimits.cqlLimits(read.limit).newCounter(read.now, false, false, false);
        Digest expected = Digest.forReadResponse();
        try (UnfilteredPartitionIterator limited = live.applyTo(purged)) {
            UnfilteredPartitionIterators.digest(limited, expected, MessagingService.VERSION_50);
        }

        assertThat(actual.count()).as("the live rows of %s", read).isEqualTo(live.counted());
        assertThat(actual.value()).as("the digest of %s", read).isEqualTo(ByteBuffer.wrap(expected.digest()));
    }
}
