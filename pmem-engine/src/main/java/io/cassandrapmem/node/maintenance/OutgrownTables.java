package io.cassandrapmem.node.maintenance;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.db.lifecycle.SSTableSet;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Recalls a table that a full heap has spilled, once the heap would be at most half full with the table in it. A heap
 * spills when it is nine tenths full, so a table cannot alternate between the two places unless the data nearly
 * doubles.
 *
 * <p>Only the {@link Absorber}'s thread uses an instance.
 */
final class OutgrownTables {
    private static final Logger LOG = LoggerFactory.getLogger(OutgrownTables.class);

    private final PmemTables tables;
    /** An estimate also depends on the time, because rows expire. */
    private final Cache<PmemTable, HeapEstimate> estimates =
            CacheBuilder.newBuilder().expireAfterWrite(10, TimeUnit.MINUTES).build();

    OutgrownTables(PmemTables tables) {
        this.tables = tables;
    }

    void review() {
        for (HeapMemtable memtable : tables.writable()) {
            PmemTable table = memtable.table();
            if (table.record.isSpilledForRoom() && !table.wantsAbsorb()) {
                table.sizing.attemptIfDue(() -> recallIfItFits(memtable));
            } else {
                table.sizing.end();
            }
        }
    }

    private void recallIfItFits(HeapMemtable memtable) {
        Heap heap = memtable.generation().store().heap();
        long spareBytes = heap.freeBytes() - heap.usableBytes() / 2;
        // An absorb copies expired and overwritten rows too, so a table may fit in the end but not on the way there.
        boolean isAdmitted = Absorber.describeShortage(
                        memtable.cfs().getLiveSSTables(), heap, memtable.home().settings())
                .isEmpty();
        if (spareBytes > 0
                && isAdmitted
                && !hasRowsInTransit(memtable)
                && estimateOf(memtable).heapBytes <= spareBytes) {
            LOG.info("{} fits in its heap again, and its SSTables are absorbed", memtable.metadata());
            memtable.table().recall();
        }
    }

    /** The heap's free space says too little while any of its tables is being spilled or absorbed. */
    private boolean hasRowsInTransit(HeapMemtable memtable) {
        return tables.writableIn(memtable.generation().store()).stream()
                .anyMatch(other -> other.table().memtables().size() > 1
                        || (other.table().wantsAbsorb()
                                && !other.cfs().getLiveSSTables().isEmpty()));
    }

    private HeapEstimate estimateOf(HeapMemtable memtable) {
        HeapEstimate estimate = estimates.getIfPresent(memtable.table());
        if (estimate == null
                || estimate.uncompressedBytes
                        != Absorber.uncompressedBytes(memtable.cfs().getSSTables(SSTableSet.CANONICAL))) {
            estimate = HeapEstimate.of(memtable.cfs(), memtable.home().settings().compression);
            estimates.put(memtable.table(), estimate);
        }
        return estimate;
    }
}
