package io.cassandrapmem.node;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.index.HeapIndex;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.OpenTables;
import io.cassandrapmem.memtable.Residency;
import io.cassandrapmem.memtable.Standing;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.sstable.SSTableExport;
import io.cassandrapmem.store.Generation;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.utils.NoSpamLogger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives each table the memtable that its schema, and the rows it already has in a heap, call for. */
final class Placement {
    private static final Logger LOG = LoggerFactory.getLogger(Placement.class);

    private final Map<String, OpenHeap> heaps;
    private final Function<TableId, Standing> standings;
    /** The generations that were in the heaps at start, until their tables open. More than one means that a spill was cut off. */
    private final Map<TableId, Queue<Generation>> unclaimed = new ConcurrentHashMap<>();

    Placement(Map<String, OpenHeap> heaps, Function<TableId, Standing> standings) {
        this.standings = standings;
        this.heaps = heaps;
        for (OpenHeap heap : heaps.values()) {
            for (Generation generation : heap.store.generations()) {
                if (!generation.isOrphan()) {
                    unclaimed
                            .computeIfAbsent(generation.tableId(), id -> new ConcurrentLinkedQueue<>())
                            .add(generation);
                }
            }
        }
    }

    Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        TableMetadata metadata = table.metadata();
        if (!metadata.isIndex()) {
            Standing standing = standings.apply(metadata.id);
            Generation recovered = claim(table);
            if (recovered != null) {
                return withIndexes(heapOf(recovered).memtable(table, recovered, standing, lowerBound));
            }
            // A table has no tracker while it is being opened.
            if (table.getTracker() == null) {
                standing.unsettle();
            }
            if (Residency.isPossible(metadata)) {
                OpenHeap heap = requireNonNull(heaps.get(metadata.params.memtable.configurationKey()));
                return withIndexes(
                        heap.memtable(table, heap.store.newGeneration(table.metadata::get), standing, lowerBound));
            }
            standing.leaveHeap();
            warnIfKeptOut(metadata);
        }
        return (factory instanceof ResidentMemtable.Factory ? MemtableParams.DEFAULT.factory() : factory)
                .create(lowerBound, table.metadata, table);
    }

    /** A table that is being opened has no indexes yet, and attaches each as it registers it. */
    private static HeapMemtable withIndexes(HeapMemtable memtable) {
        Optional.ofNullable(memtable.table().indexManager)
                .ifPresent(indexes -> indexes.listIndexes().forEach(memtable.indexes()::attach));
        return memtable;
    }

    private static void warnIfKeptOut(TableMetadata table) {
        if (Residency.isAskedFor(table)) {
            Residency.obstacle(table).ifPresent(obstacle -> {
                String warning = table + " is kept in SSTables and not in the pmem heap: " + obstacle + ".";
                NoSpamLogger.log(LOG, NoSpamLogger.Level.WARN, 1, TimeUnit.DAYS, warning);
                ClientWarn.instance.warn(warning);
            });
        }
    }

    private @Nullable Generation claim(ColumnFamilyStore table) {
        Queue<Generation> waiting = unclaimed.get(table.metadata.id);
        for (Generation generation = waiting == null ? null : waiting.poll();
                generation != null;
                generation = requireNonNull(waiting).poll()) {
            generation.follow(table.metadata::get);
            if (HeapIndex.obstacle(table.metadata()).isEmpty()) {
                return generation;
            }
            // An index that finds no SSTable to build from would declare itself
            // complete, so these cannot wait for a spill.
            LOG.info(
                    "Moving the rows of {} to an SSTable, as an index was being created when the node stopped",
                    table.metadata());
            table.metadata()
                    .indexes
                    .forEach(index -> SystemKeyspace.setIndexRemoved(table.getKeyspaceName(), index.name));
            SSTableExport.write(
                    generation,
                    table.newSSTableDescriptor(table.getDirectories().getDirectoryForNewSSTables()));
            generation.retire();
            generation.discard();
        }
        return null;
    }

    private OpenHeap heapOf(Generation generation) {
        return heaps.values().stream()
                .filter(heap -> heap.store.equals(generation.store()))
                .findAny()
                .orElseThrow();
    }

    /** Goes on with the spills that a crash cut off, and returns the generations that no table has claimed. */
    List<Generation> resume() {
        for (ColumnFamilyStore table : ColumnFamilyStore.all()) {
            // Each switch brings the table's next generation into view and
            // spills the one before, just as before the crash.
            Queue<Generation> waiting = unclaimed.getOrDefault(table.metadata.id, new ArrayDeque<>());
            while (table.getCurrentMemtable() instanceof HeapMemtable
                    && (!waiting.isEmpty() || isMisplaced(table.getCurrentMemtable()))) {
                move(table, table.getCurrentMemtable());
            }
        }
        unclaimed.values().forEach(orphans -> orphans.forEach(Generation::markOrphan));
        unclaimed.clear();
        HeapMemtable.current()
                .forEach(memtable -> memtable.generation().indexes().dropUnattached());
        return heaps.values().stream()
                .flatMap(heap -> heap.store.generations().stream())
                .filter(Generation::isOrphan)
                .collect(Collectors.toList());
    }

    /** Moves the tables that something other than their own ALTER has made fit for a heap, or unfit. */
    void review() {
        for (ColumnFamilyStore table : OpenTables.all()) {
            Memtable memtable = table.getCurrentMemtable();
            if (isMisplaced(memtable)) {
                move(table, memtable);
            }
        }
    }

    private static boolean isMisplaced(Memtable memtable) {
        return memtable instanceof HeapMemtable
                ? ((HeapMemtable) memtable).isToLeave()
                : Residency.isPossible(memtable.metadata());
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback reports a failure.
    private static void move(ColumnFamilyStore table, Memtable memtable) {
        table.switchMemtableIfCurrent(memtable, ColumnFamilyStore.FlushReason.SCHEMA_CHANGE)
                .addCallback(
                        position -> {},
                        failure ->
                                LOG.error("Cannot flush {}; its rows stay where they are", table.metadata(), failure));
    }
}
