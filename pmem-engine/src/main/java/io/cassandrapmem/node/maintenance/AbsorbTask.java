package io.cassandrapmem.node.maintenance;

import com.google.common.primitives.Ints;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.node.table.HeapMemtable;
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
 * Moves one SSTable into the heap. Its rows are copied, the heap is synced, and only then does the SSTable go. So wherever
 * this is stopped or cut off, the worst that is left is rows in both places, which reads merge.
 */
final class AbsorbTask {
    private static final int BYTES_PER_TURN = 512 << 10;
    /** It leaves this share of the heap free, well clear of a spill. */
    private static final int FREE_SHARE = 5;
    /** A stream can pause a table for hours, and the thread has other tables to absorb. This SSTable then begins again later. */
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final HeapMemtable memtable;
    private final ColumnFamilyStore table;
    private final Heap heap;
    private final SSTableReader sstable;

    AbsorbTask(HeapMemtable memtable, SSTableReader sstable) {
        this.memtable = memtable;
        this.table = memtable.cfs();
        this.heap = memtable.generation().store().heap();
        this.sstable = sstable;
    }

    /** Rows take somewhat more in the heap than uncompressed in an SSTable. */
    static long needBytes(long uncompressedBytes) {
        return uncompressedBytes * 5 / 4;
    }

    static long roomBytes(Heap heap) {
        return Math.max(0, heap.freeBytes() - heap.usableBytes() / FREE_SHARE);
    }

    /**
     * Returns false if the SSTable is busy, or its table paused.
     *
     * @param pace is asked between turns, may sleep, and stops the work by answering false
     * @throws CompactionInterruptedException if it is stopped, or the table is spilled meanwhile
     * @throws HeapFullException if the room runs out
     */
    boolean run(BooleanSupplier pace) {
        LifecycleTransaction claim;
        TaskProgress progress;
        // Whoever disables compactions holds this monitor, and counts on finding or keeping out each of them.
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
            // A pause that comes later finds this among the compactions, and can stop it. One that is in force may be
            // past that point: TRUNCATE waits for the compactions of a view under the monitor of its base table.
            if (memtable.table().gate.isPaused()) {
                return false;
            }
            while (updates.hasNext()) {
                if (!pace.getAsBoolean()) {
                    progress.stop();
                }
                long startBytes = updates.bytesRead();
                if (!progress.inTurnWithin(PATIENCE_NANOS, memtable.table().gate, () -> copySome(updates, progress))) {
                    return false;
                }
                throttle(updates.bytesRead() - startBytes);
            }
            return progress.inTurnWithin(PATIENCE_NANOS, memtable.table().gate, this::drop);
        }
    }

    private void copySome(SSTableUpdates updates, TaskProgress progress) {
        if (roomBytes(heap) == 0) {
            throw new HeapFullException(
                    "The heap in " + heap.location() + " has no room for the rest of " + sstable.getFilename() + ".");
        }
        long startBytes = updates.bytesRead();
        // As a write does, so that a spill waits for it.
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
        progress.advance(updates.bytesRead() - startBytes);
    }

    /** It shares {@code compaction_throughput} with the compactions. */
    private static void throttle(long bytes) {
        CompactionManager.instance.getRateLimiter().acquire(Math.max(1, Ints.saturatedCast(bytes)));
    }

    private void drop() {
        heap.secure();
        memtable.table().removal.removeSSTables(table, Set.of(sstable));
        // A read that still has the SSTable in view needs the tombstones that the purge is now free to remove.
        table.readOrdering.awaitNewBarrier();
    }
}
