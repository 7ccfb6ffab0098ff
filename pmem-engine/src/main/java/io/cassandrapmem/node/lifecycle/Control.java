package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.node.maintenance.Absorber;
import io.cassandrapmem.node.metrics.Metrics;
import io.cassandrapmem.node.operations.TableRestore;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.table.Spiller;
import io.cassandrapmem.node.tier.Tiering;
import io.cassandrapmem.overlay.Pause;
import java.io.IOError;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageService;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The engine's MBean. It throws only exception classes of the JDK, so that any JMX client can deserialize them. JMX
 * threads call it concurrently; it has no mutable state of its own.
 */
public final class Control implements ControlMBean {
    private static final Logger LOG = LoggerFactory.getLogger(Control.class);

    private final PmemTables tables;
    private final Tiering tiering;
    private final Absorber absorber;
    private final Refiller refiller;
    private final Sizing sizing;
    private final Metrics metrics;

    Control(PmemTables tables, Tiering tiering, Absorber absorber, Refiller refiller, Sizing sizing, Metrics metrics) {
        this.tables = tables;
        this.tiering = tiering;
        this.refiller = refiller;
        this.sizing = sizing;
        this.absorber = absorber;
        this.metrics = metrics;
    }

    @Override
    public List<String> getTables() {
        return tables.inUse().stream()
                .filter(PmemTable::isInHeap)
                .map(PmemTable::tableName)
                .collect(Collectors.toList());
    }

    @Override
    public List<Map<String, @Nullable Object>> getHeapFigures() {
        return metrics.ofHeaps();
    }

    @Override
    public List<Map<String, @Nullable Object>> getTableFigures() {
        return metrics.ofTables();
    }

    @Override
    public List<Map<String, @Nullable Object>> getJobFigures() {
        return metrics.ofJobs();
    }

    @Override
    public void spill(String name) {
        PmemTable table = findForChange(name);
        // Pause absorbs, because a running absorb would otherwise put some rows into the next generation.
        try (Pause pause = table.gate.pause()) {
            table.writable().ifPresent(memtable -> tables.spiller.spill(memtable, Spiller.Reason.REQUEST));
            tables.spiller.complete(table);
        }
    }

    @Override
    public void absorb(String name) {
        absorber.absorb(findForChange(name));
    }

    @Override
    public String restore(String name, String snapshot) {
        return new TableRestore(findForChange(name), tiering, snapshot).run();
    }

    @Override
    public void join() {
        refiller.join(true);
    }

    @Override
    public void joinIncomplete() {
        refiller.joinIncomplete(true);
    }

    @Override
    public boolean beginRefill() {
        return refiller.request();
    }

    @Override
    public List<String> getUserTables() {
        return Sizing.userTables().stream().map(Control::nameOf).sorted().collect(Collectors.toList());
    }

    @Override
    public Map<String, @Nullable Object> estimate(String name) {
        ColumnFamilyStore table = Sizing.userTables().stream()
                .filter(metadata -> nameOf(metadata).equals(name))
                .map(Keyspace::openAndGetStore)
                .findAny()
                .orElseThrow(() -> new IllegalArgumentException("There is no table " + name + "."));
        try {
            return sizing.estimate(table);
        } catch (RuntimeException | IOError e) {
            LOG.error("Cannot sample {}", name, e);
            throw new IllegalStateException("Cannot sample " + name + ": " + e.getMessage());
        }
    }

    private static String nameOf(TableMetadata table) {
        return table.keyspace + "." + table.name;
    }

    @Override
    public long resize(String heap, long sizeBytes) {
        return sizing.resize(heap, sizeBytes);
    }

    @Override
    public long bytesToSpill(String name) {
        return tables.spiller.remainingBytes(find(name));
    }

    @Override
    public long bytesToAbsorb(String name) {
        return Absorber.bytesToRead(find(name).cfs());
    }

    private PmemTable findForChange(String name) {
        if (StorageService.instance.isShutdown()) {
            throw new IllegalStateException("The node has been drained.");
        }
        return find(name);
    }

    private PmemTable find(String name) {
        Optional<PmemTable> found = tables.inUse().stream()
                .filter(table -> table.tableName().equals(name))
                .findAny();
        boolean hasDiskCopy = found.flatMap(PmemTable::bound)
                .filter(cfs -> HeapEligibility.asksForDiskCopy(cfs.metadata()))
                .isPresent();
        return found.filter(PmemTable::isInHeap)
                .orElseThrow(() -> new IllegalArgumentException(
                        hasDiskCopy
                                ? name + " has a disk copy, so its rows are Cassandra's to move. Use nodetool."
                                : name + " is not a table in a heap."));
    }
}
