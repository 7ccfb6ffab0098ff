package io.cassandrapmem.node.lifecycle;

import com.google.common.collect.Streams;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.host.MemoryBudget;
import io.cassandrapmem.node.maintenance.HeapEstimate;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.storage.format.Keys;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.SchemaConstants;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/** Estimates what tables would take in a heap, and raises the size of heaps. Thread-safe. */
final class Sizing {
    private final Collection<OpenHeap> heaps;
    private final PmemTables tables;

    Sizing(Collection<OpenHeap> heaps, PmemTables tables) {
        this.heaps = heaps;
        this.tables = tables;
    }

    static List<TableMetadata> userTables() {
        return Schema.instance.distributedKeyspaces().stream()
                .filter(keyspace -> !SchemaConstants.isSystemKeyspace(keyspace.name))
                .flatMap(keyspace -> Streams.stream(keyspace.tablesAndViews()))
                .collect(Collectors.toList());
    }

    /** See {@link ControlMBean#estimate}. */
    Map<String, @Nullable Object> estimate(ColumnFamilyStore cfs) {
        TableMetadata table = cfs.metadata();
        long usedBytes = tables.find(cfs).map(PmemTable::usedBytes).orElse(0L);
        if (!(cfs.getCurrentMemtable() instanceof HeapMemtable)) {
            tables.disks.requireRoomToFlush(cfs);
        }
        // The sample comes from SSTables, which lack the newest rows of a table that is not in a heap.
        cfs.forceBlockingFlush(ColumnFamilyStore.FlushReason.INTERNALLY_FORCED);
        Map<String, @Nullable Object> figures = new LinkedHashMap<>();
        figures.put("keyspace_name", table.keyspace);
        figures.put("table_name", table.name);
        figures.put(
                "sstable_bytes",
                cfs.getLiveSSTables().stream()
                        .mapToLong(SSTableReader::bytesOnDisk)
                        .sum());
        figures.put(
                "heap_bytes",
                Keys.unsupported(table).isPresent()
                        ? 0
                        : usedBytes + HeapEstimate.of(cfs, compresses(table)).heapBytes);
        figures.put("kept_in_sstables_because", HeapEligibility.obstacle(table).orElse(null));
        return figures;
    }

    /** Follows the table's own heap, or else any of the node's heaps. */
    private boolean compresses(TableMetadata table) {
        return heaps.stream()
                .filter(heap -> !HeapEligibility.isAskedFor(table)
                        || heap.settings().name.equals(table.params.memtable.configurationKey()))
                .map(heap -> heap.settings().compression)
                .findFirst()
                .orElse(true);
    }

    /** See {@link ControlMBean#resize}. The monitor keeps two heaps from each claiming the same memory. */
    synchronized long resize(String name, long sizeBytes) {
        OpenHeap heap = heaps.stream()
                .filter(open -> open.settings().name.equals(name))
                .findAny()
                .orElseThrow(() -> new IllegalArgumentException("The node has no heap named '" + name + "'."));
        HeapPath path = new HeapPath(heap.settings().directory);
        if (path.isDevice()) {
            throw new IllegalArgumentException("The heap on " + path + " took its whole size when it was made, and"
                    + " cannot grow. Move its tables to another heap.");
        }
        if (sizeBytes < heap.sizeBytes() || sizeBytes > HeapOptions.MAX_SIZE_BYTES) {
            throw new IllegalArgumentException("A heap can only grow. Give a size from "
                    + Sizes.format(heap.sizeBytes()) + " to " + Sizes.format(HeapOptions.MAX_SIZE_BYTES) + ".");
        }
        requireRoom(sizeBytes, path.sizeBytes() + path.path().toFile().getUsableSpace(), "The file system of " + path);
        if (path.isInMemory()) {
            long othersBytes = heaps.stream()
                    .filter(other -> !other.equals(heap) && new HeapPath(other.settings().directory).isInMemory())
                    .mapToLong(OpenHeap::sizeBytes)
                    .sum();
            requireRoom(sizeBytes, MemoryBudget.ofThisJvm().spareBytes() - othersBytes, "The node's memory limit");
        }
        heap.resize(sizeBytes);
        return heap.store().heap().usableBytes();
    }

    private static void requireRoom(long sizeBytes, long roomBytes, String bound) {
        if (sizeBytes > roomBytes) {
            throw new IllegalArgumentException(bound + " has room for a heap of " + Sizes.format(Math.max(0, roomBytes))
                    + ", and not for " + Sizes.format(sizeBytes) + ". Give a smaller size, or add room first.");
        }
    }
}
