package io.cassandrapmem.operations;

import io.cassandrapmem.memtable.HeapMemtable;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.metrics.StorageMetrics;

/** Counts each table's space in the heap as disk space: in the node's load, {@code tablestats} and their metrics. */
public final class Load {
    private final Map<ColumnFamilyStore, Long> countedBytes = new HashMap<>();

    public synchronized void update() {
        HeapMemtable.current().forEach(memtable -> countedBytes.putIfAbsent(memtable.table(), 0L));
        countedBytes.replaceAll((table, counted) -> {
            long bytes = table.isValid()
                    ? HeapMemtable.of(table).stream()
                            .mapToLong(HeapMemtable::getLiveDataSize)
                            .sum()
                    : 0;
            Stream.of(
                            StorageMetrics.load,
                            StorageMetrics.uncompressedLoad,
                            table.metric.liveDiskSpaceUsed,
                            table.metric.uncompressedLiveDiskSpaceUsed,
                            table.metric.totalDiskSpaceUsed)
                    .forEach(counter -> counter.inc(bytes - counted));
            return bytes;
        });
        countedBytes.values().removeIf(bytes -> bytes == 0);
    }
}
