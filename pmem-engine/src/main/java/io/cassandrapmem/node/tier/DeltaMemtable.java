package io.cassandrapmem.node.tier;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.table.MemtableHeap;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.RangeReadIterator;
import io.cassandrapmem.node.table.RowSource;
import io.cassandrapmem.node.table.ShortPathMemtable;
import io.cassandrapmem.overlay.SpaceReservation;
import io.cassandrapmem.overlay.TieredMemtable;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Role;
import java.lang.management.MemoryUsage;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DataRange;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.PartitionRangeReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.memtable.AbstractAllocatorMemtable;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.memtable.SkipListMemtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterators;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.index.transactions.UpdateTransaction;
import org.apache.cassandra.io.sstable.SSTableReadsListener;
import org.apache.cassandra.utils.NoSpamLogger;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The memtable of a table with a disk copy: a generation that Cassandra logs, indexes and flushes as it does its own
 * memtables.
 *
 * <p>A write has been logged by the time it arrives, and so must not fail. If the heap cannot take a write, the delta
 * <b>overflows</b>: that write and all later ones go to one of Cassandra's own memtables. Reads and the
 * flush merge the two parts.
 *
 * <p>Any thread may call this class. It has no lock of its own.
 */
final class DeltaMemtable extends AbstractAllocatorMemtable implements TieredMemtable, ShortPathMemtable {
    private static final Logger LOG = LoggerFactory.getLogger(DeltaMemtable.class);

    final TieredTable tiered;
    final TieredHeap heap;

    private final Generation generation;
    private final Memtable overflow;
    private final LongAdder heapOperations = new LongAdder();

    /** The position in the commit log of one of this memtable's writes, or null while none has had one. */
    private volatile @Nullable CommitLogPosition logPosition;

    /** Valid once {@link #isWritten} is true. */
    private volatile long firstWriteNanos;

    private volatile boolean isWritten;
    private volatile boolean hasOverflowed;
    private volatile boolean isSwitchedOut;
    private volatile boolean isFlushed;

    DeltaMemtable(TieredTable tiered, TieredHeap heap, AtomicReference<CommitLogPosition> lowerBound) {
        super(lowerBound, tiered.cfs.metadata, tiered.cfs);
        this.tiered = tiered;
        this.heap = heap;
        this.generation = heap.store().newGeneration(tiered.cfs.metadata::get);
        this.overflow = SkipListMemtable.FACTORY.create(lowerBound, tiered.cfs.metadata, tiered.cfs);
        generation.writeThroughTo(() -> tiered.entriesIn(heap));
    }

    @Override
    public PmemTable table() {
        return tiered.table;
    }

    @Override
    public ColumnFamilyStore cfs() {
        return tiered.cfs;
    }

    @Override
    public MemtableHeap home() {
        return heap.home;
    }

    @Override
    public Generation generation() {
        return generation;
    }

    boolean hasOverflowed() {
        return hasOverflowed;
    }

    boolean isSwitchedOut() {
        return isSwitchedOut;
    }

    /** Returns the time since the first write, or 0 if there has been none. */
    long ageNanos() {
        return isWritten ? System.nanoTime() - firstWriteNanos : 0;
    }

    @Override
    public SpaceReservation admit(PartitionUpdate update) {
        heap.destager.awaitRoom();
        return SpaceReservation.NONE;
    }

    @Override
    public boolean accepts(OpOrder.Group group, @Nullable CommitLogPosition position) {
        boolean accepts = super.accepts(group, position);
        if (accepts && position != null && logPosition == null) {
            logPosition = position;
        }
        return accepts;
    }

    @Override
    public long put(PartitionUpdate update, UpdateTransaction indexer, OpOrder.Group group) {
        if (!isWritten) {
            firstWriteNanos = System.nanoTime();
            isWritten = true;
            tiered.watchSSTables();
        }
        IndexUpdate indexUpdate = hasOverflowed ? null : putInHeap(update, indexer);
        if (indexUpdate == null) {
            return overflow.put(update, indexer, group);
        }
        indexUpdate.apply();
        // As for a heap-only table, report no time between two updates of a cell.
        return Long.MAX_VALUE;
    }

    /** Returns what the table's indexes must be told, or null if the delta has overflowed. */
    private @Nullable IndexUpdate putInHeap(PartitionUpdate update, UpdateTransaction indexer) {
        long startNanos = System.nanoTime();
        try {
            if (!generation.isRecorded()) {
                CommitLogPosition logged = Objects.requireNonNullElse(logPosition, CommitLogPosition.NONE);
                generation.setRole(new Role.Delta(logged.segmentId, logged.position));
            }
            IndexUpdate indexUpdate = IndexUpdate.before(update, generation, indexer);
            generation.put(update);
            recordWrite(update, startNanos);
            return indexUpdate;
        } catch (HeapException | FormatException e) {
            hasOverflowed = true;
            NoSpamLogger.log(
                    LOG,
                    NoSpamLogger.Level.WARN,
                    1,
                    TimeUnit.MINUTES,
                    "Writes to {} go to Cassandra's own memory until its next flush. {}",
                    metadata(),
                    Damage.describe(e));
            tiered.abandon("a write did not reach the heap");
            heap.noteIfDamage(e);
            return null;
        }
    }

    @Override
    public void recordWrite(PartitionUpdate update, long startNanos) {
        heap.home.recordWriteNanos(System.nanoTime() - startNanos);
        heapOperations.add(update.operationCount());
    }

    /** The first write takes the ordinary path, which gives the generation its role. */
    @Override
    public boolean takesWritesAtOnce() {
        return generation.isRecorded()
                && !hasOverflowed
                && !heap.destager.isShortOfRoom()
                && !metadata().params.cdc
                && !cfs().indexManager.hasIndexes();
    }

    @Override
    public boolean logsShortWrites() {
        return cfs().keyspace.getMetadata().params.durableWrites;
    }

    @Override
    public @Nullable RowSource rowSource() {
        return tiered.copy();
    }

    @Override
    public @Nullable UnfilteredRowIterator readHot(
            SinglePartitionReadCommand command, ReadExecutionController controller) {
        return HotRead.of(tiered, command, controller);
    }

    @Override
    public @Nullable UnfilteredPartitionIterator scanHot(
            PartitionRangeReadCommand command, ReadExecutionController controller) {
        return HotScan.of(tiered.copy(), command, controller);
    }

    @Override
    public @Nullable UnfilteredRowIterator rowIterator(
            DecoratedKey key, Slices slices, ColumnFilter columns, boolean reversed, SSTableReadsListener listener) {
        UnfilteredRowIterator inHeap = generation.read(key, new ReadSelection(slices, columns, reversed));
        UnfilteredRowIterator overflowed =
                hasOverflowed ? overflow.rowIterator(key, slices, columns, reversed, listener) : null;
        if (inHeap == null || overflowed == null) {
            return inHeap != null ? inHeap : overflowed;
        }
        return UnfilteredRowIterators.merge(List.of(inHeap, overflowed));
    }

    /** See {@link HeapMemtable#rowIterator(DecoratedKey)}. */
    @Override
    public @Nullable UnfilteredRowIterator rowIterator(DecoratedKey key) {
        return generation.contains(key) || generation.isRetired()
                ? EmptyIterators.unfilteredRow(metadata(), key, false)
                : overflow.rowIterator(key);
    }

    @Override
    public UnfilteredPartitionIterator partitionIterator(
            ColumnFilter columns, DataRange range, SSTableReadsListener listener) {
        UnfilteredPartitionIterator inHeap = new RangeReadIterator(metadata(), generation, columns, range);
        return hasOverflowed
                ? UnfilteredPartitionIterators.mergeLazily(
                        List.of(inHeap, overflow.partitionIterator(columns, range, listener)))
                : inHeap;
    }

    @Override
    public FlushablePartitionSet<?> getFlushSet(@Nullable PartitionPosition from, @Nullable PartitionPosition to) {
        return new DeltaFlushSet(generation, overflow.getFlushSet(from, to));
    }

    @Override
    public boolean isClean() {
        return !isWritten;
    }

    @Override
    public long partitionCount() {
        return generation.partitionCount() + overflow.partitionCount();
    }

    @Override
    public long getLiveDataSize() {
        return generation.sizeBytes() + overflow.getLiveDataSize();
    }

    @Override
    public long operationCount() {
        return heapOperations.sum() + overflow.operationCount();
    }

    @Override
    public long getMinTimestamp() {
        long lowest = Math.min(generation.minTimestamp(), overflow.getMinTimestamp());
        // Compaction ignores a memtable that reports this value.
        return lowest == NO_MIN_TIMESTAMP ? lowest - 1 : lowest;
    }

    @Override
    public long getMinLocalDeletionTime() {
        return Math.min(generation.minDeletionSecond(), overflow.getMinLocalDeletionTime());
    }

    /** The pool holds the overflow and the entries of attached indexes, and has this memtable flushed for them. */
    @Override
    public void addMemoryUsageTo(MemoryUsage usage) {
        super.addMemoryUsageTo(usage);
        overflow.addMemoryUsageTo(usage);
    }

    @Override
    public void switchOut(OpOrder.Barrier writeBarrier, AtomicReference<CommitLogPosition> commitLogUpperBound) {
        super.switchOut(writeBarrier, commitLogUpperBound);
        overflow.switchOut(writeBarrier, commitLogUpperBound);
        isSwitchedOut = true;
    }

    /** Retires the generation as soon as its SSTables are live, because a drain does not wait for {@link #discard}. */
    void flushed() {
        isFlushed = true;
        heap.retire(generation);
    }

    /** Cassandra calls this when no read uses the memtable, after a flush or in place of one. */
    @Override
    public void discard() {
        super.discard();
        overflow.discard();
        if (!isFlushed && !generation.isEmpty()) {
            tiered.abandon("its memtable was discarded");
        }
        free();
    }

    /** Gives the generation's space back. May be called repeatedly. */
    void free() {
        heap.destager.forget(this);
        heap.retire(generation);
        heap.discard(generation, () -> {});
    }

    @Override
    public String toString() {
        return "delta " + generation.number() + " of " + metadata() + " (" + Sizes.format(getLiveDataSize()) + ")";
    }
}
