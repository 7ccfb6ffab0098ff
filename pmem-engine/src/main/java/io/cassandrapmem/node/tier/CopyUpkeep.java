package io.cassandrapmem.node.tier;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.CommitBatch;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.HotEntries;
import java.util.Collections;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.lifecycle.SSTableSet;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.memory.HeapCloner;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The background work on one hot copy: fills, the load of a whole table, doubts, and the removal of expired values and
 * purged tombstones. Each kind of work goes in steps, and resumes where it stopped.
 *
 * <p>Only the {@link Keeper}'s thread uses this class, so no two fills, invalidations or evictions overlap.
 */
final class CopyUpkeep {
    private static final Logger LOG = LoggerFactory.getLogger(CopyUpkeep.class);

    private static final int ESTIMATED_BYTES_PER_PARTITION = 48;
    private static final int PARTITIONS_PER_PURGE = 16;
    private static final long REVIEW_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final HotCopy copy;
    private final HotEntries entries;
    private final ColumnFamilyStore cfs;
    private final LoadPolicy loadPolicy = new LoadPolicy(System::nanoTime);

    /** The last key that the current load has copied, or null before the first. */
    private @Nullable DecoratedKey loadedUpTo;

    /** Whether a further pass must look for filling entries. A restart can leave some, too. */
    private boolean isSweepDue = true;

    private Iterator<StoredPartition> sweep = Collections.emptyIterator();
    private final Set<AbstractBounds<Token>> rangesToRefresh = new HashSet<>();
    private Iterator<DecoratedKey> refresh = Collections.emptyIterator();
    private List<AbstractBounds<Token>> refreshedRanges = List.of();
    private Iterator<StoredPartition> samples = Collections.emptyIterator();
    private long reviewedNanos = System.nanoTime() - REVIEW_NANOS;
    private boolean hasExpiryBacklog;

    CopyUpkeep(HotCopy copy) {
        this.copy = copy;
        this.entries = copy.entries;
        this.cfs = copy.table.cfs;
    }

    /**
     * Does the work that reads wait for, or that frees space.
     *
     * @param pace called before each step; may sleep, and returns false to stop
     * @return whether work is left
     */
    boolean doUrgentWork(Room room, BooleanSupplier pace) {
        if (!resolveDoubts(pace)) {
            return true;
        }
        boolean isReviewDue = System.nanoTime() - reviewedNanos >= REVIEW_NANOS;
        if (isReviewDue) {
            reviewedNanos = System.nanoTime();
            loadIfItFits(room);
        }
        if (isReviewDue || hasExpiryBacklog || !copy.compactedRanges.isEmpty()) {
            freeExpiredValues(pace);
        }
        return (entries.coverage() == Coverage.LOADING && !load(room, pace)) || hasExpiryBacklog;
    }

    /** As {@link #doUrgentWork}, for the work that can wait. */
    boolean doRoutineWork(Room room, BooleanSupplier pace) {
        while (pace.getAsBoolean()) {
            if (!sweepOne(room) && !refreshOne(room)) {
                return false;
            }
        }
        return true;
    }

    /** Returns false if {@code pace} has stopped the work. */
    private boolean resolveDoubts(BooleanSupplier pace) {
        for (Doubt doubt = copy.doubts.peek(); doubt != null; doubt = copy.doubts.peek()) {
            if (doubt.evicts() && !copy.isPartial()) {
                entries.setCoverage(Coverage.PARTIAL);
            }
            do {
                if (!pace.getAsBoolean()) {
                    return false;
                }
            } while (doubt.step(entries));
            copy.doubts.remove().close();
            isSweepDue = true;
            copy.table.storeFingerprint(copy);
        }
        return true;
    }

    private void loadIfItFits(Room room) {
        if (copy.isPartial() && !copy.table.isCleaningUp() && loadPolicy.allowsLoad(fractionOfRoom(room))) {
            entries.setCoverage(Coverage.LOADING);
            loadedUpTo = null;
            // A write that has found the copy partial may have made no entry. The load must see that write.
            Keyspace.writeOrder.awaitNewBarrier();
        }
    }

    /** Estimates the size that the whole table would have in the copy, as a part of the room for it. */
    private double fractionOfRoom(Room room) {
        View view = cfs.getTracker().getView();
        long bytes = Streams.stream(view.select(SSTableSet.CANONICAL))
                        .mapToLong(sstable ->
                                sstable.uncompressedLength() + sstable.estimatedKeys() * ESTIMATED_BYTES_PER_PARTITION)
                        .sum()
                + Streams.stream(view.getAllMemtables())
                        .mapToLong(Memtable::getLiveDataSize)
                        .sum();
        Generation held = copy.generation();
        double storedPart = (held.sizeBytes() + 1.0) / (held.rawBytes() + 1.0);
        return storedPart * (double) bytes / (double) Math.max(1, room.wholeLimitBytes(copy));
    }

    /** Copies further partitions, and returns true if the load has ended. */
    private boolean load(Room room, BooleanSupplier pace) {
        boolean isAtEnd;
        try (CommitBatch batch = new CommitBatch(copy.generation())) {
            isAtEnd = DiskReads.partitionsAfter(cfs, loadedUpTo, partition -> {
                if (!entries.load(partition, room.forOneFill(copy), batch)) {
                    ranOutOfRoom(room);
                    return false;
                }
                loadedUpTo = HeapCloner.instance.clone(partition.partitionKey());
                return !room.isFarExceeded() && pace.getAsBoolean();
            });
        }
        if (isAtEnd) {
            entries.setCoverage(Coverage.WHOLE);
            isSweepDue = true;
            LOG.info("The hot copy of {} holds the whole table", copy.table);
        }
        return entries.coverage() != Coverage.LOADING;
    }

    /** Makes the copy partial, so that its entries can be evicted. */
    void ranOutOfRoom(Room room) {
        if (!copy.isPartial()) {
            entries.setCoverage(Coverage.PARTIAL);
            loadPolicy.didNotFit(fractionOfRoom(room));
            isSweepDue = true;
            LOG.info("{} does not fit in its heap. Its hot copy keeps the partitions that are read most.", copy.table);
        }
    }

    /** Reads a key's partition from the disk into its entry. Returns false, and leaves no entry, if it is too large. */
    boolean fill(DecoratedKey key, Room room) {
        entries.beginFill(key);
        boolean fits;
        try (CommitBatch batch = new CommitBatch(copy.generation())) {
            fits = DiskReads.partition(cfs, key, partition -> entries.fill(partition, room.forOneFill(copy), batch));
        }
        if (fits) {
            copy.table.counts.fills.increment();
        } else {
            ranOutOfRoom(room);
            entries.evict(key);
        }
        return fits;
    }

    /** Looks at one entry, and fills it if it is filling. Returns false if no entry was left to look at. */
    private boolean sweepOne(Room room) {
        if (!sweep.hasNext() && isSweepDue) {
            isSweepDue = false;
            sweep = copy.generation().scanKeys(KeyRange.ALL);
        }
        StoredPartition entry = Iterators.getNext(sweep, null);
        if (entry != null && entry.isFilling() && !entries.knows(entry.partitionKey())) {
            refill(entry.partitionKey(), room);
        }
        return entry != null;
    }

    /**
     * Looks at one entry that may hold a tombstone which a compaction has purged, and fills it again. Returns false if
     * no entry was left to look at.
     */
    private boolean refreshOne(Room room) {
        DecoratedKey forced = copy.compactedKeys.poll();
        if (forced != null) {
            refill(forced, room);
            return true;
        }
        if (!refresh.hasNext() && !rangesToRefresh.isEmpty()) {
            refreshedRanges = List.copyOf(rangesToRefresh);
            rangesToRefresh.clear();
            refresh = entries.withTombstonesBefore(cfs.gcBefore(FBUtilities.nowInSeconds()));
        }
        DecoratedKey key = Iterators.getNext(refresh, null);
        if (key != null && refreshedRanges.stream().anyMatch(range -> range.contains(key.getToken()))) {
            refill(key, room);
        }
        return key != null;
    }

    private void refill(DecoratedKey key, Room room) {
        if (copy.generation().contains(key)) {
            fill(key, room);
        }
    }

    /** Frees expired values and rows that a deletion shadows, and keeps every tombstone. */
    private void freeExpiredValues(BooleanSupplier pace) {
        int compacted = copy.compactedRanges.size();
        PurgeRules rules = PurgeRules.keepingTombstones(FBUtilities.nowInSeconds());
        List<PartitionTree> due = copy.generation().trees();
        Collections.shuffle(due);
        // The pace is asked only between partitions, because a visit that is stopped begins again at the first row.
        while (!due.isEmpty() && pace.getAsBoolean()) {
            PartitionTree tree = due.remove(0);
            if (tree.purge(rules, PARTITIONS_PER_PURGE, () -> true, failure -> {
                throw failure;
            })) {
                due.add(tree);
            }
        }
        hasExpiryBacklog = !due.isEmpty();
        // An expired value is listed as a tombstone only once it has been freed, so a refresh has to follow this work.
        if (!hasExpiryBacklog) {
            Stream.generate(copy.compactedRanges::remove).limit(compacted).forEach(rangesToRefresh::add);
        }
    }

    /** Returns the next entries of a cursor that goes round the copy, or all entries if there are no more than that. */
    List<StoredPartition> sample(int count) {
        if (!samples.hasNext()) {
            samples = copy.generation().scanKeys(KeyRange.ALL);
        }
        return Lists.newArrayList(Iterators.limit(samples, count));
    }

    /** Forgets the cursors, which cannot go on after a failure. */
    void stepFailed() {
        sweep = Collections.emptyIterator();
        isSweepDue = true;
        refresh = Collections.emptyIterator();
        rangesToRefresh.addAll(refreshedRanges);
        refreshedRanges = List.of();
        samples = Collections.emptyIterator();
    }
}
