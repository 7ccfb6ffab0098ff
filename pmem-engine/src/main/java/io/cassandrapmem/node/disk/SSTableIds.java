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
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;
import org.apache.cassandra.io.sstable.SequenceBasedSSTableId;

/**
 * Numbers one table's SSTables so that no id is used twice, also after a restart with no SSTable on disk. Backup tools take a
 * file with a known name for a known file.
 *
 * <p>A sequential id is above every id that this object knows of, and no less than the seconds since 2025 began. The clock covers
 * a node that has lost its records. Ids that are UUIDs need no help. This object's monitor guards its state.
 */
public final class SSTableIds {
    private static final long EPOCH_SECOND =
            Instant.parse("2025-01-01T00:00:00Z").getEpochSecond();
    /** A clock that is decades fast must not use up the ids. */
    private static final int LARGEST_CLOCK_ID = 1_500_000_000;

    /** The ids whose files may be about to appear in the table's folder. An import that copies a large SSTable takes longest. */
    private final Cache<SSTableId, Boolean> expected =
            CacheBuilder.newBuilder().expireAfterWrite(6, TimeUnit.HOURS).build();

    private SSTableId newest = new SequenceBasedSSTableId(clock());
    private int lastSequential = clock();

    /** The id of an SSTable that is to lie in the table's folder. */
    synchronized SSTableId next(SSTableId proposed) {
        SSTableId id = proposed instanceof SequenceBasedSSTableId
                ? new SequenceBasedSSTableId(
                        Ints.max(((SequenceBasedSSTableId) proposed).generation, lastSequential + 1, clock()))
                : proposed;
        pass(id);
        expected.put(id, true);
        return id;
    }

    /** The id of an SSTable that is to lie in a snapshot only. */
    public synchronized SSTableId nextForSnapshot() {
        SSTableId id = next(SSTableIdFactory.instance
                .defaultBuilder()
                .generator(Stream.empty())
                .get());
        expected.invalidate(id);
        return id;
    }

    /** Notes an id that is in use, so that all later ones are above it. */
    synchronized void pass(SSTableId id) {
        newest = Comparators.max(newest, id, SSTableIdFactory.COMPARATOR);
        if (id instanceof SequenceBasedSSTableId) {
            lastSequential = Math.max(lastSequential, ((SequenceBasedSSTableId) id).generation);
        }
    }

    /** Notes that an SSTable's files have appeared. */
    synchronized void found(SSTableId id) {
        pass(id);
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
