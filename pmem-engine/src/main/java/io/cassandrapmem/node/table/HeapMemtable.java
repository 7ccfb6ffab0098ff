package io.cassandrapmem.node.table;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.index.AttachedSearch;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.overlay.SpaceReservation;
import io.cassandrapmem.overlay.ViewWrite;
import io.cassandrapmem.storage.format.RowSink;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.SmallPartition;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.ViewLog;
import java.lang.management.MemoryUsage;
import java.util.List;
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
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.db.memtable.AbstractMemtableWithCommitlog;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.memory.MemoryIndex;
import org.apache.cassandra.index.transactions.UpdateTransaction;
import org.apache.cassandra.io.sstable.SSTableReadsListener;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/**
 * Presents a generation to Cassandra as a memtable of its table. Cassandra never flushes this memtable: after switching
 * it out, Cassandra calls {@link #handOver}, and the {@link Spiller} moves the rows to SSTables.
 *
 * <p>The memtable passes through these states and never goes back: taking writes, switched out, handed over, removed. A
 * DROP or an unload can remove it in any state. The switch happens under the monitor of the table's tracker.
 *
 * <p>Any thread may call this class. It has no lock of its own: the state is in volatile fields, and the
 * {@link Generation} synchronizes access to the rows.
 */
public final class HeapMemtable extends AbstractMemtableWithCommitlog
        implements ResidentMemtable, ShortPathMemtable, RowSource {
    /**
     * Cleared in the minimum timestamp that is reported to Cassandra. The result is still a lower bound, and is never
     * -1, which would make compaction ignore this memtable.
     */
    private static final long LOWEST_TIMESTAMP_BIT = 1;

    private final PmemTable table;
    private final ColumnFamilyStore cfs;
    private final Generation generation;
    private final MemtableHeap home;
    private final HeapSettings settings;
    private final MemtableIndexes indexes;
    private final ViewUpdates views;
    private final LongAdder operations = new LongAdder();
    private final CountDownLatch handedOver = new CountDownLatch(1);
    private final GenerationFollowers followers = new GenerationFollowers();

    private volatile boolean switchedOut;
    private volatile boolean leaving;
    private volatile boolean removed;

    /** @param table must be bound, though its {@link ColumnFamilyStore} may still be under construction */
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
        table.setHeapName(settings.name);
        generation.growth().watchFrom(table.node.guardrails::leastBytes);
    }

    public MemtableIndexes indexes() {
        return indexes;
    }

    ViewUpdates views() {
        return views;
    }

    @Override
    public PmemTable table() {
        return table;
    }

    @Override
    public ColumnFamilyStore cfs() {
        return cfs;
    }

    @Override
    public MemtableHeap home() {
        return home;
    }

    @Override
    public Generation generation() {
        return generation;
    }

    /** Whether Cassandra has replaced this memtable with a successor, which takes the new writes. */
    public boolean isSwitchedOut() {
        return switchedOut;
    }

    /** Whether the table's schema chooses this memtable's successor, which may then be outside this heap. */
    public boolean isLeaving() {
        return leaving;
    }

    /**
     * Whether the table no longer belongs in this heap: it is not eligible for a heap, or its schema names another
     * memtable configuration.
     */
    public boolean isMisplaced() {
        return !HeapEligibility.isEligible(metadata())
                || !metadata().params.memtable.configurationKey().equals(settings.name);
    }

    /** Requests a background spill if this memtable is {@linkplain #isMisplaced misplaced}. */
    public void leaveIfMisplaced() {
        if (isMisplaced()) {
            table.node.spiller.request(this, Spiller.Reason.MISPLACED);
        }
    }

    /**
     * Gives the table a new memtable, if this one is still current. The caller holds the monitor of the table's
     * tracker.
     *
     * @param leaves true to let the schema choose the new memtable; false for a new generation in the same heap
     */
    @SuppressWarnings("FutureReturnValueIgnored") // handOver() signals that the switch is complete.
    public void switchToSuccessor(boolean leaves) {
        assert Thread.holdsLock(cfs.getTracker()) : "the tracker's monitor must be held";
        // A switch to a stock memtable has to write the table's record, and Cassandra cannot undo a switch that fails
        // half way. So write the record before the switch begins.
        if (leaves && !HeapEligibility.isEligible(metadata())) {
            table.record.leaveHeap();
        }
        leaving = leaves;
        cfs.switchMemtableIfCurrent(this, ColumnFamilyStore.FlushReason.INTERNALLY_FORCED);
    }

    @Override
    public void handOver() {
        assert switchedOut : "handed over before being switched out";
        handedOver.countDown();
        table.node.spiller.request(this, Spiller.Reason.SWITCHED_OUT);
    }

    /** Waits until this memtable has been switched out and its last write has ended. */
    void awaitHandOver() {
        Uninterruptibles.awaitUninterruptibly(handedOver);
    }

    /** Whether this memtable has been spilled, truncated, dropped or unloaded, so that no spill of it may begin. */
    boolean isRemoved() {
        return removed;
    }

    void markRemoved() {
        removed = true;
    }

    /**
     * Registers a long-running reader to be notified when the rows leave the heap, so that the reader can release the
     * generation. A follower that registers after the rows have left is never notified.
     *
     * @param follower receives the SSTables that now hold the rows, or an empty list after a TRUNCATE or DROP
     * @return an action that unregisters the follower
     */
    public Runnable follow(Consumer<List<SSTableReader>> follower) {
        return followers.add(follower);
    }

    void rowsMovedTo(List<SSTableReader> sstables) {
        followers.rowsMovedTo(sstables);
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
        return home.throttle().admit(update);
    }

    @Override
    public ViewWrite newViewWrite() {
        return views.newWrite();
    }

    /**
     * Decides by the write barrier alone, and ignores the commit log position. This table's part of the mutation was
     * left out of the commit log on the assumption that this memtable receives it, so the position must not send the
     * write to the successor.
     */
    @Override
    public boolean accepts(OpOrder.Group group, @Nullable CommitLogPosition position) {
        return super.accepts(group, null);
    }

    @Override
    public long put(PartitionUpdate update, UpdateTransaction indexer, OpOrder.Group group) {
        // The indexer is not called: the generation writes index entries in the same commit as their rows.
        long startNanos = System.nanoTime();
        ViewLog.NewRecord viewUpdates = ViewUpdates.current();
        try {
            if (viewUpdates == null) {
                generation.put(update);
            } else {
                generation.put(update, viewUpdates);
            }
        } catch (HeapFullException e) {
            String problem =
                    "A write of " + update.dataSize() + " bytes to " + metadata() + " was refused. " + e.getMessage()
                            + " Delete or truncate data, raise `size` with `pmemtool resize`, or set `when_full: spill`.";
            home.throttle().refused(problem);
            throw new WriteRefusedException(problem);
        }
        recordWrite(update, startNanos);
        // Cassandra expects the shortest time between two updates of a cell, for a histogram. Computing that time costs
        // more than the histogram is worth, so report none.
        return Long.MAX_VALUE;
    }

    /** A table that keeps the commit log takes the ordinary path, which decides for each write whether to log it. */
    @Override
    public boolean takesWritesAtOnce() {
        return !keepsCommitLog() && home.throttle().hasAmpleRoom();
    }

    @Override
    public boolean logsShortWrites() {
        return false;
    }

    @Override
    public @Nullable RowSource rowSource() {
        View view = cfs.getTracker().getView();
        boolean hasAllRows = view.liveMemtables.size() == 1
                && view.getCurrentMemtable().equals(this)
                && view.flushingMemtables.isEmpty()
                && view.liveSSTables().isEmpty();
        return hasAllRows ? this : null;
    }

    @Override
    public @Nullable SmallPartition readSmall(DecoratedKey key) {
        return generation.readSmall(key);
    }

    @Override
    public boolean projectWide(DecoratedKey key, Slices slices, int limit, RowSink rows) {
        return generation.projectWide(key, slices, limit, rows);
    }

    @Override
    public void recordWrite(PartitionUpdate update, long startNanos) {
        home.recordWriteNanos(System.nanoTime() - startNanos);
        operations.add(update.operationCount());
    }

    @Override
    public @Nullable UnfilteredRowIterator rowIterator(
            DecoratedKey key, Slices slices, ColumnFilter columns, boolean reversed, SSTableReadsListener listener) {
        return generation.read(key, new ReadSelection(slices, columns, reversed));
    }

    /**
     * Returns an empty iterator if the partition may exist, and null otherwise. Compaction calls this only to learn
     * whether a tombstone may still shadow data in this memtable, and never closes the iterator. A retired generation
     * reports every partition as present, because its rows are then in an SSTable that the compaction does not know of.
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
        return new RangeReadIterator(metadata(), generation, columns, range);
    }

    /**
     * Allows a switch only for a TRUNCATE. The other operations that ask for a flush read the heap directly, through
     * the hooks of the overlay.
     */
    @Override
    public boolean shouldSwitch(ColumnFamilyStore.FlushReason reason) {
        if (reason == ColumnFamilyStore.FlushReason.STARTUP) {
            // The commit log has been replayed into the heap, and Cassandra is about to delete the replayed segments.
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
        // A failure to store the new schema is retried and not thrown: the ALTER has already taken effect, and only the
        // offline tools read the stored schema.
        table.node.jobs.runNowOrLater(table, generation::schemaChanged);
    }

    @Override
    public void localRangesUpdated() {
        // A partition's shard depends on a hash of its key, and not on the token ranges.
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

    /**
     * Returns at least the partition count. The counter of operations is zero after a restart, and Cassandra takes zero
     * to mean that the table is empty.
     */
    @Override
    public long operationCount() {
        return Math.max(operations.sum(), partitionCount());
    }

    @Override
    public long getMinTimestamp() {
        return generation.minTimestamp() & ~LOWEST_TIMESTAMP_BIT;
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
        // Only an indexer calls this method, and put() calls no indexer.
    }

    @Override
    public void markExtraOffHeapUsed(long bytes, OpOrder.Group group) {
        // Only an indexer calls this method, and put() calls no indexer.
    }

    @Override
    public String toString() {
        return "generation " + generation.number() + " of " + metadata() + " in "
                + generation.store().heap().location();
    }
}
