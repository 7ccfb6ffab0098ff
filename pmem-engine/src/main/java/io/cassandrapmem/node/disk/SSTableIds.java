package io.cassandrapmem.node.disk;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.Comparators;
import com.google.common.primitives.Ints;
import com.google.common.primitives.Longs;
import java.time.Instant;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;
import org.apache.cassandra.io.sstable.SequenceBasedSSTableId;

/**
 * Assigns the ids of one table's SSTables so that no id is used twice, even after a restart with no SSTable on disk.
 * Backup tools assume that a file with a name they have seen before has the same content.
 *
 * <p>A new sequential id is greater than every sequential id that this object has seen, and at least the number of
 * seconds since the start of 2025. The clock keeps ids unique on a node that has lost its records. UUID-based ids are
 * unique already, and are used unchanged.
 *
 * <p>Thread-safe: any thread that creates an SSTable calls it. This object's monitor guards all state.
 */
public final class SSTableIds {
    private static final long EPOCH_SECOND =
            Instant.parse("2025-01-01T00:00:00Z").getEpochSecond();
    /** Limits the ids taken from the clock, so that a clock that is decades ahead cannot exhaust the int range. */
    private static final int LARGEST_CLOCK_ID = 1_500_000_000;

    /**
     * The ids that have been issued and whose files have not been seen in the table's folder yet. An entry expires
     * after a time that allows for the slowest case, an import that copies a large SSTable.
     */
    @GuardedBy("this")
    private final Cache<SSTableId, Boolean> expected =
            CacheBuilder.newBuilder().expireAfterWrite(6, TimeUnit.HOURS).build();

    @GuardedBy("this")
    private SSTableId newest = new SequenceBasedSSTableId(clock());

    @GuardedBy("this")
    private int lastSequential = clock();

    /**
     * Issues the id of an SSTable that will be in the table's folder, and expects its files to appear there.
     *
     * @param proposed the id that Cassandra would use
     */
    synchronized SSTableId next(SSTableId proposed) {
        SSTableId id = proposed instanceof SequenceBasedSSTableId
                ? new SequenceBasedSSTableId(
                        Ints.max(((SequenceBasedSSTableId) proposed).generation, lastSequential + 1, clock()))
                : proposed;
        advancePast(id);
        expected.put(id, true);
        return id;
    }

    /** Issues the id of an SSTable that will never be in the table's folder, such as one written for a snapshot. */
    public synchronized SSTableId nextForSnapshot() {
        SSTableId id = next(SSTableIdFactory.instance
                .defaultBuilder()
                .generator(Stream.empty())
                .get());
        expected.invalidate(id);
        return id;
    }

    /** Records that an id is in use, so that all later sequential ids are greater. */
    synchronized void advancePast(SSTableId id) {
        newest = Comparators.max(newest, id, SSTableIdFactory.COMPARATOR);
        if (id instanceof SequenceBasedSSTableId) {
            lastSequential = Math.max(lastSequential, ((SequenceBasedSSTableId) id).generation);
        }
    }

    /** Records that an SSTable's files are in the table's folder, so that its id is no longer expected. */
    synchronized void filesFound(SSTableId id) {
        advancePast(id);
        expected.invalidate(id);
    }

    synchronized void expectNone() {
        expected.invalidateAll();
    }

    synchronized SSTableId newest() {
        return newest;
    }

    synchronized Set<SSTableId> expected() {
        return Set.copyOf(expected.asMap().keySet());
    }

    private static int clock() {
        return (int) Longs.constrainToRange(Instant.now().getEpochSecond() - EPOCH_SECOND, 0, LARGEST_CLOCK_ID);
    }
}
