package io.cassandrapmem.memtable;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.Iterables;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.index.AttachedSearch;
import io.cassandrapmem.overlay.Admission;
import io.cassandrapmem.overlay.Overlay;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.partition.KeyRange;
import io.cassandrapmem.partition.Selection;
import io.cassandrapmem.partition.StoredPartition;
import io.cassandrapmem.store.Generation;
import io.cassandrapmem.store.Store;
import java.lang.management.MemoryUsage;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DataRange;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.db.memtable.AbstractMemtableWithCommitlog;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.AbstractUnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.memory.MemoryIndex;
import org.apache.cassandra.index.transactions.UpdateTransaction;
import org.apache.cassandra.io.sstable.SSTableReadsListener;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.NoSpamLogger;
import org.apache.cassandra.utils.concurrent.Future;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A generation, as the memtable of its table. Cassandra's flush is this engine's spill: the only way that rows leave for
 * SSTables, and so one that most of Cassandra's reasons to flush do not get.
 */
public final class HeapMemtable extends AbstractMemtableWithCommitlog implements ResidentMemtable {
    private static final Logger LOG = LoggerFactory.getLogger(HeapMemtable.class);
    private static final NoSpamLogger RARE_LOG = NoSpamLogger.getLogger(LOG, 10, TimeUnit.SECONDS);
    /** Clearing these bits keeps a lower bound one, and keeps it from being -1, which tells compaction to ignore it. */
    private static final long LOW_TIMESTAMP_BITS = 1;

    private final ColumnFamilyStore table;
    private final Generation generation;
    private final HeapSettings settings;
    private final Standing standing;
    private final Room room;
    private final LongConsumer commitNanos;
    private final MemtableIndexes indexes;
    private final LongAdder operations = new LongAdder();
    private final LongAdder spilledPartitions = new LongAdder();
    private volatile boolean salvaging;
    private volatile boolean truncating;
    private volatile boolean switchedOut;

    /** @param table may still be under construction */
    public HeapMemtable(
            ColumnFamilyStore table,
            Generation generation,
            HeapSettings settings,
            Standing standing,
            Room room,
            LongConsumer commitNanos,
            AtomicReference<CommitLogPosition> lowerBound) {
        super(table.metadata, lowerBound);
        this.table = table;
        this.generation = generation;
        this.settings = settings;
        this.standing = standing;
        this.room = room;
        this.commitNanos = commitNanos;
        this.indexes = new MemtableIndexes(this, generation);
    }

    /** Those that take writes, in any heap. */
    public static List<HeapMemtable> current() {
        return FluentIterable.from(OpenTables.all())
                .transform(ColumnFamilyStore::getCurrentMemtable)
                .filter(HeapMemtable.class)
                .toList();
    }

    public static List<HeapMemtable> currentIn(Store store) {
        return current().stream()
                .filter(memtable -> memtable.generation.store().equals(store))
                .collect(Collectors.toList());
    }

    /** Those of a table, whether they take writes or are being spilled. */
    public static List<HeapMemtable> of(ColumnFamilyStore table) {
        return FluentIterable.from(table.getTracker().getView().getAllMemtables())
                .filter(HeapMemtable.class)
                .toList();
    }

    public MemtableIndexes indexes() {
        return indexes;
    }

    public Standing standing() {
        return standing;
    }

    public ColumnFamilyStore table() {
        return table;
    }

    public Generation generation() {
        return generation;
    }

    /** Whether a successor takes the writes, and these rows are on their way out. */
    public boolean isSwitchedOut() {
        return switchedOut;
    }

    public boolean maySpill() {
        return settings.whenFull == HeapSettings.WhenFull.SPILL && hasDiskToSpill();
    }

    /** A flush that runs out of disk would set off {@code disk_failure_policy}. */
    public boolean hasDiskToSpill() {
        return Stream.of(table.getDirectories().getWriteableLocations())
                        .mapToLong(Directories.DataDirectory::getAvailableSpace)
                        .sum()
                >= getLiveDataSize();
    }

    /** Begins to move its rows to SSTables, where they stay until an operator asks for them back. */
    public Future<CommitLogPosition> spill() {
        synchronized (table.getTracker()) {
            standing.setSpilled(true);
            return table.signalFlushRequired(this, ColumnFamilyStore.FlushReason.MEMTABLE_LIMIT);
        }
    }

    /** Begins to move what is readable of it to SSTables. */
    public Future<CommitLogPosition> salvage() {
        indexes.requireRebuild();
        salvaging = true;
        return table.signalFlushRequired(this, ColumnFamilyStore.FlushReason.INTERNALLY_FORCED);
    }

    boolean isSalvaging() {
        return salvaging;
    }

    /**
     * If it is its table's only memtable, notes that the commit log has nothing more for the table, and forgets a spill of which
     * nothing is left. Returns whether the table is settled.
     */
    public boolean settle() {
        // Every switch holds this monitor.
        synchronized (table.getTracker()) {
            View view = table.getTracker().getView();
            if (!table.isValid() || !Iterables.elementsEqual(view.getAllMemtables(), List.of(this))) {
                return false;
            }
            standing.settle(view.liveSSTables().isEmpty());
            return standing.isSettled();
        }
    }

    /** Lets Cassandra delete the table's entries in the commit log, as a flush would. */
    public void releaseCommitLog() {
        CommitLogPosition written = CommitLog.instance.getCurrentPosition();
        if (settle()) {
            CommitLog.instance.discardCompletedSegments(metadata().id, CommitLogPosition.NONE, written);
        }
    }

    @Override
    public boolean keepsCommitLog() {
        return settings.commitLog || metadata().params.cdc;
    }

    /** How much of it a spill has written, from 0 to 1. */
    public double spilledShare() {
        return generation.isRetired()
                ? 1
                : Math.min(1, spilledPartitions.doubleValue() / Math.max(1, partitionCount()));
    }

    /** About how much a spill has yet to write, if one is under way. */
    public long bytesLeftToSpill() {
        return switchedOut ? Math.round(getLiveDataSize() * (1 - spilledShare())) : 0;
    }

    /** Whether the schema wants its rows elsewhere, and there is room for them there. */
    public boolean isToLeave() {
        if (isInPlace()) {
            return false;
        }
        if (!hasDiskToSpill()) {
            RARE_LOG.error(
                    "{} has to leave its heap, and stays there until the data directories have room for {}.",
                    metadata(),
                    Sizes.format(getLiveDataSize()));
            return false;
        }
        return true;
    }

    /** Throws unless a flush would find room. */
    public void requireDiskToSpill() {
        if (!hasDiskToSpill()) {
            throw new IllegalStateException("The data directories have no room for the "
                    + Sizes.format(getLiveDataSize()) + " of " + metadata() + ". Free some space, and try again.");
        }
    }

    private boolean isInPlace() {
        return Residency.isPossible(metadata())
                && metadata().params.memtable.configurationKey().equals(settings.name);
    }

    @Override
    public Admission admit(PartitionUpdate update) {
        return room.admit(update);
    }

    /** The position is ignored: this table's part of the write was kept out of the log on the promise that it comes here. */
    @Override
    public boolean accepts(OpOrder.Group group, @Nullable CommitLogPosition position) {
        return super.accepts(group, null);
    }

    @Override
    public long put(PartitionUpdate update, UpdateTransaction indexer, OpOrder.Group group) {
        // The indexer is left out: the generation writes its entries in the commit of their rows.

        long startNanos = System.nanoTime();
        try {
            generation.put(update);
        } catch (HeapFullException e) {
            String problem = "A write of " + update.dataSize() + " bytes to " + metadata() + " was refused. "
                    + e.getMessage() + " Delete or truncate data, raise `size`, or set `when_full: spill`.";
            RARE_LOG.warn("{}", problem);
            throw new HeapFullException(problem);
        }
        count(update, startNanos);
        // No time between updates of a cell is reported: finding it would cost more than its histogram is worth.
        return Long.MAX_VALUE;
    }

    /** A read of a {@code file} can fault a page in from disk. */
    public boolean offersShortPath() {
        return settings.shortPath && generation.store().heap().kind() != MediumKind.FILE;
    }

    /** Whether a small update needs neither the commit log nor admission. */
    public boolean takesWritesAtOnce() {
        return !keepsCommitLog() && room.isAmple();
    }

    /** Takes a small update from within a write group, if that means no waiting. */
    public boolean tryPut(PartitionUpdate update) {
        long startNanos = System.nanoTime();
        boolean taken = generation.tryPut(update);
        if (taken) {
            count(update, startNanos);
        }
        return taken;
    }

    private void count(PartitionUpdate update, long startNanos) {
        commitNanos.accept(System.nanoTime() - startNanos);
        operations.add(update.operationCount());
    }

    @Override
    public @Nullable UnfilteredRowIterator rowIterator(
            DecoratedKey key, Slices slices, ColumnFilter columns, boolean reversed, SSTableReadsListener listener) {
        return generation.read(key, new Selection(slices, columns, reversed));
    }

    /**
     * Compaction asks this only to learn whether a tombstone may still shadow something here, and never closes the answer. Once
     * retired the answer is always yes, since the rows are in an SSTable that the compaction does not know of.
     */
    @Override
    public @Nullable UnfilteredRowIterator rowIterator(DecoratedKey key) {
        return generation.contains(key) || generation.isRetired()
                ? EmptyIterators.unfilteredRow(metadata(), key, false)
                : null;
    }

    @Override
    public UnfilteredPartitionIterator partitionIterator(
            ColumnFilter columns, DataRange range, SSTableReadsListener listener) {
        TableMetadata schema = metadata();
        Iterator<StoredPartition> partitions = generation.scan(KeyRange.of(range.keyRange()));
        return new AbstractUnfilteredPartitionIterator() {
            private @Nullable UnfilteredRowIterator last;

            @Override
            public TableMetadata metadata() {
                return schema;
            }

            @Override
            public boolean hasNext() {
                return partitions.hasNext();
            }

            @Override
            public UnfilteredRowIterator next() {
                StoredPartition partition = partitions.next();
                last = range.clusteringIndexFilter(partition.partitionKey())
                        .getUnfilteredRowIterator(columns, partition);
                return last;
            }

            /** A merge with SSTables takes one partition ahead, and does not close it if the query ends first. */
            @Override
            public void close() {
                if (last != null) {
                    last.close();
                }
            }
        };
    }

    @Override
    public boolean shouldSwitch(ColumnFamilyStore.FlushReason reason) {
        if (reason == ColumnFamilyStore.FlushReason.DROP) {
            return false;
        }
        if (isToLeave()) {
            return true;
        }
        switch (reason) {
            case STARTUP:
                // The commit log has been replayed into the heap, and is about to be deleted.
                generation.store().heap().secure();
                return false;
            case COMMITLOG_DIRTY:
                releaseCommitLog();
                return false;

            case TRUNCATE:
                // With SSTables about, tombstones must leave with the rows they
                // shadow, or a crash in between would revive them.
                truncating = !table.isAutoSnapshotEnabled()
                        && table.getLiveSSTables().isEmpty()
                        && Overlay.residents(table).size() == 1;
                if (!truncating) {
                    requireDiskToSpill();
                }
                return true;
            default:
                // The overlay shows the heap to whoever else asks.
                return false;
        }
    }

    @Override
    public void switchOut(OpOrder.Barrier writeBarrier, AtomicReference<CommitLogPosition> commitLogUpperBound) {
        super.switchOut(writeBarrier, commitLogUpperBound);
        switchedOut = true;
    }

    /** Rows that TRUNCATE needs no snapshot of are not worth writing out. */
    @Override
    public boolean isClean() {
        return (truncating && switchedOut) || partitionCount() == 0;
    }

    @Override
    public FlushablePartitionSet<?> getFlushSet(@Nullable PartitionPosition from, @Nullable PartitionPosition to) {
        return new Spill(this, from, to, spilledPartitions);
    }

    @Override
    public Iterable<Memtable> indexMemtables() {
        return table.getIndexMemtables();
    }

    @Override
    public MemoryIndex memoryIndex(StorageAttachedIndex index) {
        return new AttachedSearch(index, generation);
    }

    @Override
    public void retire(boolean spilled) {
        if (!spilled) {
            indexes.forget();
        } else if (!salvaging) {
            indexes.spill();
        }
        generation.retire();
    }

    @Override
    public void discard() {
        generation.discard();
    }

    @Override
    public void drop() {
        try (Pause pause = standing.gate.pause()) {
            // An orphan is waiting for room for its snapshot.
            if (!generation.isOrphan()) {
                retire(false);
                discard();
            }
            standing.forget();
        }
    }

    @Override
    public void metadataUpdated() {
        generation.schemaChanged();
    }

    @Override
    public void localRangesUpdated() {
        // Shards follow a hash of the key, not the ring.
    }

    @Override
    public void performSnapshot(String snapshotName) {
        // The overlay captures the heap together with the SSTables, also for --skip-flush.
    }

    @Override
    public long partitionCount() {
        return generation.partitionCount();
    }

    @Override
    public long getLiveDataSize() {
        return generation.sizeBytes();
    }

    /** Cassandra takes zero to mean that the table is empty, also after a restart. */
    @Override
    public long operationCount() {
        return Math.max(operations.sum(), partitionCount());
    }

    @Override
    public long getMinTimestamp() {
        return generation.minTimestamp() & ~LOW_TIMESTAMP_BITS;
    }

    @Override
    public long getMinLocalDeletionTime() {
        return generation.minDeletionSecond();
    }

    @Override
    public void addMemoryUsageTo(MemoryUsage usage) {
        // The heap is no part of Cassandra's memtable pool.
    }

    @Override
    public void markExtraOnHeapUsed(long bytes, OpOrder.Group group) {
        // Only an indexer asks, and none is called.
    }

    @Override
    public void markExtraOffHeapUsed(long bytes, OpOrder.Group group) {
        // As above.
    }

    @Override
    public String toString() {
        return "generation " + generation.number() + " of " + metadata() + " in "
                + generation.store().heap().location();
    }
}
