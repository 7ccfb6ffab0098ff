package io.cassandrapmem.node.operations;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.maintenance.TaskProgress;
import io.cassandrapmem.node.table.MemtableHeap;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.storage.store.Store;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.compaction.OperationType;

/** The steps by which {@code nodetool garbagecollect} erases removed values, apart from the purge. Has no state. */
final class GarbageCollection {
    /** Longer than any client's read, and than the time after which an abandoned read loses its lease. */
    private static final Duration PATIENCE = Duration.ofSeconds(90);

    private GarbageCollection() {}

    /** @throws IllegalStateException if the table cannot be purged yet */
    static void requirePurgeable(PmemTable table) {
        if (table.isInHeap() && !table.settle()) {
            throw notErased(table, "the table is still moving into its heap. Try again after `nodetool flush`.");
        }
    }

    /**
     * Moves the newest rows of a table with a disk copy out of the heap.
     *
     * @throws IllegalStateException if the data directories have no room for those rows
     */
    static void flushDelta(PmemTable table) {
        try {
            table.node.disks.requireRoomToFlush(table.cfs());
        } catch (JobBlockedException e) {
            throw notErased(table, String.valueOf(e.getMessage()));
        }
        table.cfs().forceBlockingFlush(ColumnFamilyStore.FlushReason.USER_FORCED);
    }

    /**
     * For a table that uses a heap, erases all heaps, because the table may have been in any of them. For any table,
     * erases the heaps that have no table any more, which no other command would reach.
     *
     * @throws IllegalStateException if a removed value may be left
     */
    static void eraseFreedSpace(PmemTable table, Collection<? extends MemtableHeap> heaps) {
        if (table.memtables().size() > 1) {
            throw notErased(table, "its spill has not ended. `pmemtool status` shows the spill's problem.");
        }
        try {
            table.removeViewRecords();
        } catch (JobBlockedException e) {
            throw notErased(table, String.valueOf(e.getMessage()));
        }
        for (MemtableHeap heap : heaps) {
            boolean isUnused = heap.store().heap().takesWrites()
                    && table.node.inUse().stream().noneMatch(other -> isIn(other, heap));
            if (isUnused || heaps.stream().anyMatch(any -> isIn(table, any))) {
                erase(table, heap.store());
            }
        }
    }

    private static IllegalStateException notErased(PmemTable table, String reason) {
        return new IllegalStateException("Removed values of " + table + " are not erased, because " + reason);
    }

    private static boolean isIn(PmemTable table, MemtableHeap heap) {
        String name = heap.settings().name;
        return table.heapName().equals(name)
                || table.bound()
                        .filter(cfs ->
                                name.equals(cfs.metadata().params.memtable.configurationKey()))
                        .isPresent();
    }

    private static void erase(PmemTable table, Store store) {
        try (TaskProgress progress = TaskProgress.begin(
                table.cfs().metadata(),
                OperationType.GARBAGE_COLLECT,
                store.heap().mappedBytes(),
                List.of())) {
            store.erase(PATIENCE, progress::advance);
        } catch (HeapException e) {
            // A JMX client may lack the exception's class.
            throw new IllegalStateException(e.getMessage());
        }
    }
}
