package io.cassandrapmem.node.table;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.index.AttachedSearch;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.overlay.SpaceReservation;
import io.cassandrapmem.overlay.ViewWrite;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.ViewLog;
import java.lang.management.MemoryUsage;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DataRange;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.commitlog.IntervalSet;
import org.apache.cassandra.db.filter.ColumnFilter;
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
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/**
 * A generation, as a memtable of its table. Cassandra never flushes it: once it is switched out, Cassandra
 * {@linkplain #handOver hands it over}, and the {@link Spiller} moves its rows to SSTables.
 *
 * <p>It goes one way through these states: taking writes, switched out, handed over, removed. Any thread may call it.
 */
public final class HeapMemtable extends AbstractMemtableWithCommitlog implements ResidentMemtable {
    /** Clearing these bits keeps a lower bound one, and keeps it from being -1, which tells compaction to ignore it. */
    private static final long LOW_TIMESTAMP_BITS = 1;

    private final PmemTable table;
    private final ColumnFamilyStore cfs;
    private final Generation generation;
    private final MemtableHeap home;
    private final HeapSettings settings;
    private final MemtableIndexes indexes;
    private final ViewUpdates views;
    private final LongAdder operations = new LongAdder();
    private final CountDownLatch handedOver = new CountDownLatch(1);
    private final Set<Consumer<List<SSTableReader>>> followers = ConcurrentHashMap.newKeySet();

    private volatile boolean switchedOut;
    private volatile boolean leaving;
    private volatile boolean removed;

    /** @param table is bound to a table that may still be under construction */
    public HeapMemtable(
            PmemTable table, MemtableHeap home, Generation generation, AtomicReference<CommitLogPosition> lowerBound) {
        super(table.cfs().metadata, lowerBound);
        this.table = table;
        this.cfs = table.cfs();
        this.generation = generation;
        this.home = home;
        this.settings = home.settings();
        this.indexes = new MemtableIndexes(this, generation);
        this.views = new ViewUpdates(generation.viewLog(), table.gate);
        table.entered(settings.name);
    }

    public MemtableIndexes indexes() {
        return indexes;
    }

    ViewUpdates views() {
        return views;
    }

    public PmemTable table() {
        return table;
    }

    public ColumnFamilyStore cfs() {
        return cfs;
    }

    public MemtableHeap home() {
        return home;
    }

    public Generation generation() {
        return generation;
    }

    /** Whether a successor takes the writes. */
    public boolean isSwitchedOut() {
        return switchedOut;
    }

    /** Whether its successor may lie outside its heap. */
    public boolean isLeaving() {
        return leaving;
    }

    /** Whether the schema wants the table's rows elsewhere. */
    public boolean isMisplaced() {
        return !HeapEligibility.isPossible(metadata())
                || !metadata().params.memtable.configurationKey().equals(settings.name);
    }

    public void leaveIfMisplaced() {
        if (isMisplaced()) {
            table.node.spiller.request(this, Spiller.Reason.MISPLACED);
        }
    }

    /**
     * Gives the table a new memtable. The caller holds the monitor of the table's tracker.
     *
     * @param leaves whether the schema chooses that memtable. Otherwise it is a new generation in the same heap.
     */
    @SuppressWarnings("FutureReturnValueIgnored") // The hand-over says when the switch is complete.
    public void switchToSuccessor(boolean leaves) {
        // Cassandra's switch cannot be undone half way, so the one write that it would need comes first.
        if (leaves && !HeapEligibility.isPossible(metadata())) {
            table.record.leaveHeap();
        }
        leaving = leaves;
        cfs.switchMemtableIfCurrent(this, ColumnFamilyStore.FlushReason.INTERNALLY_FORCED);
    }

    @Override
    public void handOver() {
        handedOver.countDown();
        table.node.spiller.request(this, Spiller.Reason.SWITCHED_OUT);
    }

    void awaitHandOver() {
        Uninterruptibles.awaitUninterruptibly(handedOver);
    }

    boolean isRemoved() {
        return removed;
    }

    void markRemoved() {
        removed = true;
    }

    /**
     * Has a long reader told when the rows leave the heap, so that it can let go of the generation. It is told the SSTables that
     * now hold the rows, or none after a TRUNCATE or DROP. If the rows have left already, it is never told.
     *
     * @return what ends the arrangement
     */
    public Runnable follow(Consumer<List<SSTableReader>> follower) {
        followers.add(follower);
        return () -> followers.remove(follower);
    }

    void rowsMovedTo(List<SSTableReader> sstables) {
        for (Consumer<List<SSTableReader>> follower : List.copyOf(followers)) {
            if (followers.remove(follower)) {
                follower.accept(sstables);
            }
        }
    }

    String ledgerName() {
        return FileLedger.nameOf(generation, settings.name);
    }

    IntervalSet<CommitLogPosition> commitLogInterval() {
        return new IntervalSet<>(getCommitLogLowerBound(), getFinalCommitLogUpperBound());
    }

    @Override
    public boolean keepsCommitLog() {
        return settings.commitLog || metadata().params.cdc;
    }

    @Override
    public SpaceReservation admit(PartitionUpdate update) {
        return home.room().admit(update);
    }

    @Override
    public ViewWrite newViewWrite() {
        return views.newWrite();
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
        ViewLog.Addition viewUpdates = ViewUpdates.current();
        try {
            if (viewUpdates == null) {
                generation.put(update);
            } else {
                generation.put(update, viewUpdates);
            }
        } catch (HeapFullException e) {
            String problem = "A write of " + update.dataSize() + " bytes to " + metadata() + " was refused. "
                    + e.getMessage() + " Delete or truncate data, raise `size`, or set `when_full: spill`.";
            home.room().refused(problem);
            throw new WriteRefusedException(problem);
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
        return !keepsCommitLog() && home.room().isAmple();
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
        home.committed(System.nanoTime() - startNanos);
        operations.add(update.operationCount());
    }

    @Override
    public @Nullable UnfilteredRowIterator rowIterator(
            DecoratedKey key, Slices slices, ColumnFilter columns, boolean reversed, SSTableReadsListener listener) {
        return generation.read(key, new ReadSelection(slices, columns, reversed));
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

    /** Only a TRUNCATE gets its switch. The overlay shows the heap to whoever else asks for a flush. */
    @Override
    public boolean shouldSwitch(ColumnFamilyStore.FlushReason reason) {
        if (reason == ColumnFamilyStore.FlushReason.STARTUP) {
            // The commit log has been replayed into the heap, and is about to be deleted.
            generation.store().heap().secure();
        } else if (reason == ColumnFamilyStore.FlushReason.COMMITLOG_DIRTY) {
            table.releaseCommitLog();
        }
        return reason == ColumnFamilyStore.FlushReason.TRUNCATE;
    }

    @Override
    public void switchOut(OpOrder.Barrier writeBarrier, AtomicReference<CommitLogPosition> commitLogUpperBound) {
        super.switchOut(writeBarrier, commitLogUpperBound);
        switchedOut = true;
    }

    @Override
    public boolean isClean() {
        return generation.isEmpty();
    }

    @Override
    public FlushablePartitionSet<?> getFlushSet(@Nullable PartitionPosition from, @Nullable PartitionPosition to) {
        throw new UnsupportedOperationException("The overlay keeps Cassandra from flushing " + this);
    }

    @Override
    public Iterable<Memtable> indexMemtables() {
        return cfs.getIndexMemtables();
    }

    @Override
    public MemoryIndex memoryIndex(StorageAttachedIndex index) {
        return new AttachedSearch(index, generation);
    }

    @Override
    public void metadataUpdated() {
        leaveIfMisplaced();
        // The ALTER has happened in any case, and only the offline tools read the stored schema.
        table.node.jobs.runNowOrLater(table, generation::schemaChanged);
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
