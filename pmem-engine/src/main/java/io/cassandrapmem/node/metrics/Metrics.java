package io.cassandrapmem.node.metrics;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.tier.Tiering;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.virtual.VirtualKeyspace;
import org.apache.cassandra.db.virtual.VirtualKeyspaceRegistry;
import org.jspecify.annotations.Nullable;

/**
 * Publishes the figures of a node's heaps, tables and jobs as virtual tables, as gauges, and as maps for the engine's
 * MBean.
 *
 * <p>Any thread may read the figures. This object's monitor guards the tables' gauges, which the startup thread
 * registers and the engine's review thread then keeps up to date.
 */
public final class Metrics {
    private final List<HeapFigures> heaps;
    private final PmemTables tables;
    private final Tiering tiering;

    @GuardedBy("this")
    private final Map<ColumnFamilyStore, Gauges> tableGauges = new HashMap<>();

    public Metrics(List<HeapFigures> heaps, PmemTables tables, Tiering tiering) {
        this.tiering = tiering;
        this.tables = tables;
        this.heaps = heaps;
    }

    /** Registers the virtual tables and the gauges. The node's tables must be open. */
    public void register() {
        VirtualKeyspaceRegistry.instance.register(new VirtualKeyspace(
                FigureTable.KEYSPACE,
                List.of(
                        new FigureTable<>(
                                "heaps",
                                "the heap of each pmem memtable configuration",
                                HeapFigures.ALL,
                                1,
                                () -> heaps),
                        new FigureTable<>(
                                "tables",
                                "the tables that are, or ask to be, in a heap",
                                TableFigures.ALL,
                                2,
                                () -> TableFigures.of(tables, tiering)),
                        new FigureTable<>(
                                "jobs",
                                "the engine's work that is queued, running or has failed",
                                JobFigures.ALL,
                                1,
                                tables.jobs::shown))));
        heaps.forEach(heap -> Gauges.register(HeapFigures.ALL, heap, Gauges.namesOf(heap.settings)));
        followTables();
    }

    /**
     * Removes the gauges of tables that are no longer reported, and then registers gauges for new tables. The removal
     * comes first, because a new table may have the name of a dropped table.
     */
    public synchronized void followTables() {
        Map<ColumnFamilyStore, TableFigures> present =
                Maps.uniqueIndex(TableFigures.of(tables, tiering), figures -> figures.cfs);
        for (ColumnFamilyStore gone :
                Sets.difference(tableGauges.keySet(), present.keySet()).immutableCopy()) {
            requireNonNull(tableGauges.remove(gone)).remove();
        }
        present.forEach((cfs, figures) -> tableGauges.computeIfAbsent(
                cfs, added -> Gauges.register(TableFigures.ALL, figures, Gauges.namesOf(added))));
    }

    public List<Map<String, @Nullable Object>> ofJobs() {
        return Figure.readAll(JobFigures.ALL, tables.jobs.shown());
    }

    public List<Map<String, @Nullable Object>> ofHeaps() {
        return Figure.readAll(HeapFigures.ALL, heaps);
    }

    public List<Map<String, @Nullable Object>> ofTables() {
        return Figure.readAll(TableFigures.ALL, TableFigures.of(tables, tiering));
    }
}
