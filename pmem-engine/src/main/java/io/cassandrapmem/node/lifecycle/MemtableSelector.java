package io.cassandrapmem.node.lifecycle;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.SSTableFiles;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.maintenance.Absorber;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.MemtableHeap;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.tier.TieredHeap;
import io.cassandrapmem.node.tier.TieredTable;
import io.cassandrapmem.node.tier.Tiering;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.storage.store.Generation;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Chooses each table's memtable, according to the table's schema and the rows that it already has in a heap.
 *
 * <p>This class has no lock of its own. Cassandra calls {@link #createMemtable} either while it opens the table or
 * under the monitor of the table's tracker, so the calls for one table never overlap. The startup thread calls
 * {@link #resume}, the review thread calls {@link #review}, and the thread that drops or reloads a table calls
 * {@link #unload}. The only mutable state is {@link #unclaimed}, which is concurrent and is never given an orphaned
 * generation.
 */
final class MemtableSelector {
    private static final Logger LOG = LoggerFactory.getLogger(MemtableSelector.class);

    private final Map<String, OpenHeap> heaps;
    private final PmemTables tables;
    private final Tiering tiering;
    private final Orphans orphans;
    /**
     * The generations that no open table has taken yet, by table, oldest first. A table has more than one if a spill or
     * a TRUNCATE was interrupted.
     */
    private final Map<TableId, Queue<Generation>> unclaimed = new ConcurrentHashMap<>();

    MemtableSelector(Map<String, OpenHeap> heaps, PmemTables tables, Tiering tiering) {
        this.tiering = tiering;
        this.heaps = heaps;
        this.tables = tables;
        this.orphans = new Orphans(tables.jobs, tables.disks);
        heaps.values()
                .forEach(heap -> heap.store().soleGenerations().stream()
                        .filter(generation -> !generation.isOrphan())
                        .forEach(this::addUnclaimed));
    }

    /** Returns the table's unclaimed generations that have not been retired, oldest first. */
    List<Generation> unclaimed(TableId table) {
        return unclaimed.getOrDefault(table, new ArrayDeque<>()).stream()
                .filter(generation -> !generation.isRetired())
                .collect(Collectors.toList());
    }

    OpenHeap heapOf(Generation generation) {
        return heaps.values().stream()
                .filter(heap -> heap.store().equals(generation.store()))
                .findAny()
                .orElseThrow();
    }

    Memtable createMemtable(
            ColumnFamilyStore cfs, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        TableMetadata metadata = cfs.metadata();
        if (metadata.isIndex()) {
            return stockMemtable(cfs, factory, lowerBound);
        }
        PmemTable table = tables.of(metadata.id);
        // A table has no tracker while it is being opened.
        boolean isOpening = cfs.getTracker() == null;
        if (isOpening) {
            table.bind(cfs);
        }
        Optional<Generation> recovered = unclaimed(table.id).stream().findFirst();
        if (recovered.isPresent()) {
            requireNonNull(unclaimed.get(table.id)).remove(recovered.get());
            recovered.get().useSchema(cfs.metadata::get);
            return heapMemtable(table, heapOf(recovered.get()), recovered.get(), lowerBound);
        }
        if (isOpening) {
            table.record.unsettle();
        }
        Optional<HeapMemtable> previous = isOpening ? Optional.empty() : table.writable();
        // The table stays in its current heap unless a spill is moving it out, because only a spill has reserved the
        // disk space for the rows.
        MemtableHeap home = previous.filter(memtable -> !memtable.isLeaving())
                .map(HeapMemtable::home)
                .orElse(
                        HeapEligibility.isEligible(metadata)
                                ? heaps.get(metadata.params.memtable.configurationKey())
                                : null);
        Optional<TieredHeap> tier = home == null ? tierFor(metadata) : Optional.empty();
        if (tier.isEmpty()) {
            tiering.find(table).ifPresent(TieredTable::leaveHeap);
        }
        if (home == null) {
            table.record.leaveHeap();
            if (tier.isPresent()) {
                return tiering.of(table).newDelta(tier.get(), lowerBound);
            }
            warnIfKeptOut(metadata);
            return stockMemtable(cfs, previous.isPresent() ? metadata.params.memtable.factory() : factory, lowerBound);
        }
        if (!isOpening && previous.isEmpty()) {
            Absorber.describeShortage(cfs.getLiveSSTables(), home.store().heap(), home.settings())
                    .ifPresent(
                            shortage -> ClientWarn.instance.warn(metadata + " does not fit in its heap: " + shortage));
        }
        return heapMemtable(table, home, home.store().newGeneration(cfs.metadata::get), lowerBound);
    }

    /** Returns the heap that the table's deltas belong in, or empty if the table is to have none. */
    private Optional<TieredHeap> tierFor(TableMetadata table) {
        return Optional.ofNullable(heaps.get(table.params.memtable.configurationKey()))
                .flatMap(OpenHeap::tier)
                .filter(tier -> tier.takesWrites() && HeapEligibility.isTiered(table));
    }

    /**
     * Lets each table's newest stored generation take writes, spills the older ones, and exports the generations that
     * no table has claimed. Called once at startup, after all tables have been opened.
     */
    void resume() {
        for (PmemTable table : tables.inUse()) {
            // Each switch makes the table's next unclaimed generation its current memtable, and hands the previous
            // generation to the spiller.
            while (!unclaimed(table.id).isEmpty()) {
                synchronized (table.cfs().getTracker()) {
                    table.writable().orElseThrow().switchToSuccessor(false);
                }
            }
            table.memtables()
                    .forEach(memtable -> memtable.generation().indexes().dropUnattached());
        }
        unclaimed.keySet().forEach(id -> unclaimed(id).forEach(Generation::markOrphan));
        unclaimed.clear();
        ListMultimap<TableId, Generation> orphaned = Multimaps.index(
                heaps.values().stream()
                        .flatMap(heap -> heap.store().generations().stream())
                        .filter(Generation::isOrphan)
                        .iterator(),
                Generation::tableId);
        orphaned.keySet().forEach(tables::of);
        tables.all().forEach(table -> exportOrphans(table, orphaned.get(table.id)));
        review();
    }

    private void exportOrphans(PmemTable table, List<Generation> generations) {
        FileLedger.Owner owner = generations.isEmpty()
                ? table.copy()
                : table.asStoredIn(
                        generations.get(0), heapOf(generations.get(0)).settings().name);
        if (!generations.isEmpty() && !table.isBound()) {
            // The orphaned generations may hold tombstones for rows in these SSTables, so a new table with the same id
            // must not load the SSTables.
            owner.folders()
                    .forEach(folder ->
                            StrictFiles.unchecked(() -> table.ledger.orphan(Set.copyOf(SSTableFiles.namesIn(folder)))));
            tables.jobs.runNowOrLater(owner, () -> table.ledger.catchUp(owner));
        }
        Set<String> sstables = table.ledger.orphaned();
        if (!generations.isEmpty() || !sstables.isEmpty()) {
            orphans.submit(owner, table.ledger, generations, sstables);
        }
    }

    /**
     * Detaches a table that was dropped, or that the node is about to open again.
     *
     * @param dropData true if the table's data is to be deleted; false if its generations are kept for the reopened
     *     table
     */
    void unload(PmemTable table, boolean dropData) {
        table.removal.unload(dropData, (kept, sstables) -> {
            if (dropData) {
                tables.jobs.runNowOrLater(table, () -> kept.forEach(Generation::markOrphan));
                orphans.submit(table.copy(), table.ledger, kept, sstables);
            } else {
                kept.forEach(this::addUnclaimed);
            }
        });
    }

    /**
     * Moves tables into or out of a heap when a change other than an ALTER of the table itself has made them eligible
     * or ineligible for the heap.
     */
    @SuppressWarnings("FutureReturnValueIgnored") // Cassandra reports a failed flush.
    void review() {
        for (PmemTable table : tables.inUse()) {
            table.bound().ifPresent(cfs -> {
                Memtable current = cfs.getCurrentMemtable();
                if (current instanceof HeapMemtable) {
                    ((HeapMemtable) current).leaveIfMisplaced();
                } else if (HeapEligibility.isEligible(cfs.metadata()) || isInWrongTier(table, cfs.metadata())) {
                    cfs.switchMemtableIfCurrent(current, ColumnFamilyStore.FlushReason.SCHEMA_CHANGE);
                }
            });
        }
    }

    private boolean isInWrongTier(PmemTable table, TableMetadata schema) {
        Optional<TieredHeap> wanted = tierFor(schema);
        return !tiering.find(table).flatMap(TieredTable::home).equals(wanted);
    }

    private void addUnclaimed(Generation generation) {
        assert !generation.isOrphan() : "No table may claim an orphaned generation";
        unclaimed
                .computeIfAbsent(generation.tableId(), id -> new ConcurrentLinkedQueue<>())
                .add(generation);
    }

    /**
     * Creates the memtable for a generation, and attaches the table's indexes to it. A table that is being opened has
     * no indexes yet; each index is attached later, when the table registers it.
     */
    private static HeapMemtable heapMemtable(
            PmemTable table, MemtableHeap home, Generation generation, AtomicReference<CommitLogPosition> lowerBound) {
        HeapMemtable memtable = new HeapMemtable(table, home, generation, lowerBound);
        Optional.ofNullable(table.cfs().indexManager)
                .ifPresent(indexes -> indexes.listIndexes().forEach(memtable.indexes()::attach));
        return memtable;
    }

    private static Memtable stockMemtable(
            ColumnFamilyStore cfs, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        return (factory instanceof ResidentMemtable.Factory ? MemtableParams.DEFAULT.factory() : factory)
                .create(lowerBound, cfs.metadata, cfs);
    }

    private static void warnIfKeptOut(TableMetadata table) {
        if (HeapEligibility.isAskedFor(table)) {
            HeapEligibility.obstacle(table).ifPresent(obstacle -> {
                String warning = table + " is kept in SSTables and not in the pmem heap: " + obstacle + ".";
                NoSpamLogger.log(LOG, NoSpamLogger.Level.WARN, 1, TimeUnit.DAYS, warning);
                ClientWarn.instance.warn(warning);
            });
        }
    }
}
