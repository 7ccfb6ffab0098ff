package io.cassandrapmem.node.operations;

import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.metrics.StorageMetrics;

/**
 * Adds each table's space in the heap to Cassandra's counters of disk space, which the node's load,
 * {@code nodetool tablestats} and their metrics report.
 *
 * <p>The startup thread calls it once, and then the engine's review thread every second. This object's monitor guards
 * its state.
 */
public final class LoadReporter {
    private final PmemTables tables;
    /** For each table, the bytes that this class has added to the counters so far. */
    @GuardedBy("this")
    private final Map<ColumnFamilyStore, Long> countedBytes = new HashMap<>();

    public LoadReporter(PmemTables tables) {
        this.tables = tables;
    }

    public synchronized void update() {
        tables.inUse()
                .forEach(table -> table.memtables().forEach(memtable -> countedBytes.putIfAbsent(memtable.cfs(), 0L)));
        countedBytes.replaceAll((cfs, counted) -> {
            long bytes = tables.find(cfs).map(PmemTable::usedBytes).orElse(0L);
            Stream.of(
                            StorageMetrics.load,
                            StorageMetrics.uncompressedLoad,
                            cfs.metric.liveDiskSpaceUsed,
                            cfs.metric.uncompressedLiveDiskSpaceUsed,
                            cfs.metric.totalDiskSpaceUsed)
                    .forEach(counter -> counter.inc(bytes - counted));
            return bytes;
        });
        countedBytes.values().removeIf(bytes -> bytes == 0);
    }
}
