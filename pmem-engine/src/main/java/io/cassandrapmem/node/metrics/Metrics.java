package io.cassandrapmem.node.metrics;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.cassandrapmem.node.table.PmemTables;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.virtual.VirtualKeyspace;
import org.apache.cassandra.db.virtual.VirtualKeyspaceRegistry;
import org.jspecify.annotations.Nullable;

/** Shows the figures of a node's heaps and tables. */
public final class Metrics {
    private final List<HeapFigures> heaps;
    private final PmemTables tables;
    private final Map<ColumnFamilyStore, Gauges> tableGauges = new HashMap<>();

    public Metrics(List<HeapFigures> heaps, PmemTables tables) {
        this.tables = tables;
        this.heaps = heaps;
    }

    /** The node's tables must be open. */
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
                                () -> TableFigures.of(tables)),
                        new FigureTable<>(
                                "jobs",
                                "the engine's work that is queued, running or has failed",
                                JobFigures.ALL,
                                1,
                                tables.jobs::shown))));
        heaps.forEach(heap -> Gauges.register(HeapFigures.ALL, heap, Gauges.namesOf(heap.settings)));
        followTables();
    }

    /** Gives each table its gauges, after those of the tables that have left, whose names it may have taken. */
    public synchronized void followTables() {
        Map<ColumnFamilyStore, TableFigures> present =
                Maps.uniqueIndex(TableFigures.of(tables), figures -> figures.cfs);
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
        return Figure.readAll(TableFigures.ALL, TableFigures.of(tables));
    }
}
