package io.cassandrapmem.node.maintenance;

import com.google.common.primitives.Ints;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.store.CommitBatch;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.compaction.CompactionInterruptedException;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.db.lifecycle.LifecycleTransaction;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.utils.concurrent.OpOrder;

/**
 * Moves one SSTable into the heap. The rows are copied, the heap is synced, and only then is the SSTable removed. So a
 * stop or a crash at any point leaves, at worst, rows in both places, which reads merge.
 *
 * <p>Only the {@link Absorber}'s thread uses a task. The task claims the SSTable as a compaction would, and copies rows
 * and removes the SSTable only during turns of the table's gate.
 */
final class AbsorbTask {
    private static final int BYTES_PER_TURN = 512 << 10;
    private static final int ENTRY_BYTES = 48;
    /**
     * An absorb leaves the heap's usable size divided by this number free, which is well above the level at which a
     * spill starts.
     */
    private static final int KEEP_FREE_DIVISOR = 5;
    /**
     * How long a task waits for a paused gate before it gives up. A stream can pause a table for hours, and the thread
     * has other tables to absorb. The SSTable is then absorbed later, from its beginning.
     */
    private static final long MAX_PAUSE_WAIT_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final HeapMemtable memtable;
    private final ColumnFamilyStore table;
    private final Heap heap;
    private final SSTableReader sstable;
    private long copiedBytes;

    AbsorbTask(HeapMemtable memtable, SSTableReader sstable) {
        this.memtable = memtable;
        this.table = memtable.cfs();
        this.heap = memtable.generation().store().heap();
        this.sstable = sstable;
    }

    /**
     * Estimates the heap space that an SSTable's rows need. That is somewhat more than their uncompressed size, or with
     * a compression dictionary at most twice their size on the disk, plus an entry for each partition.
     */
    static long needBytes(SSTableReader sstable, HeapSettings settings) {
        long plainBytes = sstable.uncompressedLength() * 5 / 4;
        long rowBytes = sstable.uncompressedLength() / Math.max(1, sstable.getTotalRows());
        boolean mayCompress = settings.compression && rowBytes < CompressionDictionary.MAX_PLAIN_BYTES;
        return (mayCompress ? Math.min(plainBytes, 2 * sstable.onDiskLength()) : plainBytes)
                + ENTRY_BYTES * sstable.estimatedKeys();
    }

    /** Returns the free space that absorbs may use. */
    static long roomBytes(Heap heap) {
        return Math.max(0, heap.freeBytes() - heap.usableBytes() / KEEP_FREE_DIVISOR);
    }

    /**
     * Absorbs the SSTable.
     *
     * @param pace is called between turns, may sleep, and stops the task by returning false
     * @return true if the SSTable was absorbed; false if another operation has claimed it, or the table's gate is
     *     paused
     * @throws CompactionInterruptedException if the task is stopped, or the table is spilled meanwhile
     * @throws HeapFullException if the heap runs out of room
     */
    boolean run(BooleanSupplier pace) {
        LifecycleTransaction claim;
        TaskProgress progress;
        // An operation that disables compactions holds the table's monitor, and relies on each compaction being either
        // registered already or unable to start. So the task claims the SSTable and registers under that monitor.
        synchronized (table) {
            claim = table.getTracker().tryModify(sstable, OperationType.COMPACTION);
            if (claim == null) {
                return false;
            }
            progress = TaskProgress.begin(
                    table.metadata(), OperationType.COMPACTION, sstable.uncompressedLength(), List.of(sstable));
        }
        try (progress;
                claim;
                SSTableUpdates updates = new SSTableUpdates(sstable)) {
            // An operation that pauses the gate from now on finds this task among the compactions, and can stop it. An
            // operation that has paused the gate already may have done its stopping, and would wait for this task:
            // TRUNCATE waits for the compactions of a view while it holds the monitor of the base table, not of the
            // view.
            if (memtable.table().gate.isPaused()) {
                return false;
            }
            while (updates.hasNext()) {
                if (!pace.getAsBoolean()) {
                    progress.stop();
                }
                long startBytes = updates.bytesRead();
                if (!progress.inTurnWithin(
                        MAX_PAUSE_WAIT_NANOS, memtable.table().gate, () -> copySome(updates, progress))) {
                    return false;
                }
                throttle(updates.bytesRead() - startBytes);
            }
            return progress.inTurnWithin(MAX_PAUSE_WAIT_NANOS, memtable.table().gate, this::syncHeapAndRemoveSSTable);
        }
    }

    private void copySome(SSTableUpdates updates, TaskProgress progress) {
        if (roomBytes(heap) == 0) {
            throw new HeapFullException(
                    "The heap in " + heap.location() + " has no room for the rest of " + sstable.getFilename() + ".");
        }
        long startBytes = updates.bytesRead();
        // Join the write order as an ordinary write does, so that a spill waits for this batch.
        try (OpOrder.Group writing = Keyspace.writeOrder.start();
                CommitBatch batch = new CommitBatch(memtable.generation())) {
            if (!memtable.accepts(writing, null) || !memtable.table().wantsAbsorb() || !table.isValid()) {
                throw new CompactionInterruptedException(progress.getCompactionInfo());
            }
            for (long bytes = 0; bytes < BYTES_PER_TURN && updates.hasNext(); ) {
                PartitionUpdate update = updates.next();
                batch.put(update, sstable.isRepaired());
                bytes += update.dataSize() + update.partitionKey().getKeyLength();
            }
        }
        copiedBytes = updates.bytesRead();
        progress.advance(copiedBytes - startBytes);
    }

    /** Returns the share of the SSTable whose rows this task has put into the heap. */
    double copiedShare() {
        return (double) copiedBytes / (double) Math.max(1, sstable.uncompressedLength());
    }

    /** Limits the read rate. Absorbs share {@code compaction_throughput} with compactions. */
    private static void throttle(long bytes) {
        CompactionManager.instance.getRateLimiter().acquire(Math.max(1, Ints.saturatedCast(bytes)));
    }

    private void syncHeapAndRemoveSSTable() {
        heap.secure();
        memtable.table().removal.removeSSTables(table, Set.of(sstable));
        // A read that selected the SSTable before its removal still needs the heap's tombstones that shadow the
        // SSTable's rows. A purge may remove these tombstones once this turn ends, so wait for such reads first.
        table.readOrdering.awaitNewBarrier();
    }
}
