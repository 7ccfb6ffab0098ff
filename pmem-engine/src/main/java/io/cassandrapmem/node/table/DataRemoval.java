package io.cassandrapmem.node.table;

import com.codahale.metrics.Counter;
import com.google.common.collect.FluentIterable;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import io.cassandrapmem.node.disk.Discards;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.SSTableFiles;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.storage.store.Generation;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.db.lifecycle.LifecycleTransaction;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.CacheService;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.Throwables;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes generations and SSTables out of one table for good: for a TRUNCATE, a DROP, or because their rows have moved.
 *
 * <p>Rows in one tier can be deleted by tombstones in another, so what goes together must go in one step, on disk and for readers.
 * The table's {@link FileLedger} is that step on disk. Files are deleted afterwards, once their last reader is done, and a
 * deletion that fails is tried again.
 */
public final class DataRemoval {
    private static final Logger LOG = LoggerFactory.getLogger(DataRemoval.class);

    private final PmemTable table;
    private final AtomicInteger removals = new AtomicInteger();
    /** Keeps all jobs away from a table that is being dropped. Schema changes, which set it, come one at a time. */
    private volatile @Nullable Pause dropping;

    private volatile boolean lacksSnapshot;

    /** The SSTables that the DROP under way leaves for its snapshot. */
    private final Set<String> orphaned = ConcurrentHashMap.newKeySet();

    DataRemoval(PmemTable table) {
        this.table = table;
    }

    /** Stops purge, absorb and spills, for an operation that is about to remove rows. */
    public Pause stopJobs() {
        Pause gate = table.gate.pause();
        Pause spills = table.node.spiller.suspend(table);
        removals.incrementAndGet();
        return () -> {
            removals.decrementAndGet();
            spills.close();
            gate.close();
        };
    }

    /**
     * Removes SSTables whose content is in the heap.
     *
     * @param from the table, or the hidden table of one of its indexes
     * @param claimed marked as compacting by the caller
     */
    public void removeSSTables(ColumnFamilyStore from, Set<SSTableReader> claimed) {
        table.ledger.discard(table, new Discards(namesOf(claimed), Set.of()), Map.of());
        from.getTracker().remove(List.of(), claimed, deletion(from));
    }

    /** Whether a TRUNCATE can end all that the table has. The caller has {@linkplain #stopJobs stopped the jobs}. */
    public boolean isPossible() {
        return !table.node.spiller.isInstalling(table)
                && table.memtables().stream()
                        .allMatch(
                                memtable -> memtable.generation().store().heap().takesWrites());
    }

    /**
     * Removes the switched-out generations of a table and its views, and the SSTables that a TRUNCATE covers. One write of the first
     * table's ledger ends them all, and a failure before that changes nothing. The caller has {@linkplain #stopJobs stopped the
     * jobs}, and disabled compactions.
     */
    public static void truncate(List<PmemTable> tables, long truncatedAtMillis) {
        List<Cut> cuts = tables.stream()
                .map(table -> table.removal.new Cut(truncatedAtMillis))
                .collect(Collectors.toList());
        PmemTable first = tables.get(0);
        Map<TableId, Discards> ofViews = new HashMap<>();
        for (int i = 1; i < tables.size(); i++) {
            // A start needs the view's own ledger, to find its folders.
            tables.get(i).ledger.update(tables.get(i));
            ofViews.put(tables.get(i).id, cuts.get(i).discards());
        }
        first.ledger.discard(first, cuts.get(0).discards(), ofViews);
        ofViews.forEach((id, discards) -> {
            PmemTable view = first.node.of(id);
            view.ledger.adopt(discards);
            first.node.jobs.runNowOrLater(view, () -> {
                view.ledger.update(view);
                first.ledger.viewHasRecorded(id, discards);
            });
        });
        Throwables.maybeFail(Throwables.perform(null, cuts.stream().map(cut -> cut::apply)));
    }

    /** Whether an SSTable lies in the table's folder only until it can be deleted, or moved to a snapshot. */
    public boolean isDiscarded(Descriptor sstable) {
        String name = SSTableFiles.nameOf(sstable);
        return table.ledger.hasLeft(name)
                && table.folders().stream()
                        .map(folder -> new File(folder.resolve(name)).parent().toCanonical())
                        .anyMatch(sstable.directory::equals);
    }

    /** Whether a TRUNCATE, a restore or a DROP has stopped the table's jobs. */
    public boolean isUnderWay() {
        return removals.get() > 0;
    }

    public void beginDrop() {
        dropping = stopJobs();
    }

    public boolean isDropping() {
        return dropping != null;
    }

    /** Notes that the snapshot of a DROP has failed, so that the DROP must leave the rows where they are. */
    public void keepForSnapshot() {
        lacksSnapshot = true;
        // Now, because a compaction that ends after Cassandra has invalidated the table deletes the SSTables that it
        // has claimed.
        ColumnFamilyStore cfs = table.cfs();
        cfs.runWithCompactionsDisabled(
                Executors.callable(() -> dropSSTables(cfs, true)), OperationType.P0, true, false);
    }

    /**
     * Lets go of the table. It throws for no file error, since a DROP cannot stop half way.
     *
     * @param keep takes the generations if they stay in their heaps: all of them if the data is not to be dropped, or if the
     *     snapshot of the DROP is still to be made. It also takes the SSTables that belong in that snapshot.
     */
    public void unload(boolean dropData, BiConsumer<List<Generation>, Set<String>> keep) {
        ColumnFamilyStore cfs = table.cfs();
        try (Pause pause = Objects.requireNonNullElseGet(dropping, this::stopJobs)) {
            dropping = null;
            List<HeapMemtable> memtables = table.memtables();
            memtables.forEach(table.node.spiller::forget);
            if (dropData && !memtables.isEmpty()) {
                cfs.concatWithIndexes().forEach(part -> dropSSTables(part, part.equals(cfs) && lacksSnapshot));
                FileLedger.Owner dropped = table.frozen();
                table.node.jobs.runNowOrLater(dropped, () -> table.ledger.catchUp(dropped));
            }
            table.unbind();
            if (dropData && !lacksSnapshot) {
                memtables.forEach(this::end);
            } else if (!memtables.isEmpty()) {
                keep.accept(Lists.transform(memtables, HeapMemtable::generation), Set.copyOf(orphaned));
            }
            lacksSnapshot = false;
            orphaned.clear();
            if (dropData) {
                table.record.forget();
            }
        }
    }

    /** Deletes an SSTable that a failed spill has left in the table's folder. */
    void abandon(String sstable) {
        table.ledger.abandon(sstable);
        table.node.jobs.runNowOrLater(table, () -> delete(sstable));
    }

    /** The ledger must know these SSTables, because a new table may get the same id, and so the same folder. */
    private void dropSSTables(ColumnFamilyStore from, boolean keepFiles) {
        Set<SSTableReader> idle = ImmutableSet.copyOf(from.getTracker().getUncompacting());
        try (LifecycleTransaction claim = from.getTracker().tryModify(idle, OperationType.UNKNOWN)) {
            if (claim == null) {
                LOG.debug("A compaction has claimed SSTables of {}, which Cassandra will delete", table);
            } else if (keepFiles) {
                orphaned.addAll(namesOf(idle));
                table.ledger.orphan(orphaned);
                from.getTracker().remove(List.of(), idle, sstable -> () -> {});
            } else {
                namesOf(idle).forEach(table.ledger::abandon);
                from.getTracker().remove(List.of(), idle, deletion(from));
            }
        }
    }

    private void end(HeapMemtable memtable) {
        table.node.spiller.forget(memtable);
        memtable.indexes().forget();
        memtable.rowsMovedTo(List.of());
        table.node.jobs.runNowOrLater(table, () -> {
            memtable.generation().retire();
            table.ledger.retired(memtable.ledgerName());
            memtable.generation().discard();
        });
    }

    /** What runs when an SSTable has lost its last reader. It must not refer to the reader. */
    private Function<SSTableReader, Runnable> deletion(ColumnFamilyStore from) {
        Counter diskBytes = from.metric.totalDiskSpaceUsed;
        return reader -> {
            Descriptor sstable = reader.descriptor;
            long bytes = reader.bytesOnDisk();
            return () -> table.node.jobs.submit(table.node.jobs.create(Job.Kind.UPKEEP, table), () -> {
                SystemKeyspace.clearSSTableReadMeter(sstable.ksname, sstable.cfname, sstable.id);
                delete(SSTableFiles.nameOf(sstable));
                diskBytes.dec(bytes);
            });
        };
    }

    private void delete(String sstable) {
        StrictFiles.unchecked(() -> SSTableFiles.delete(table.folders(), sstable));
        table.ledger.forget(sstable);
    }

    private static Set<String> namesOf(Iterable<SSTableReader> sstables) {
        return FluentIterable.from(sstables)
                .transform(sstable -> SSTableFiles.nameOf(sstable.descriptor))
                .toSet();
    }

    /** What one TRUNCATE takes from this table. */
    private final class Cut {
        private final ColumnFamilyStore cfs = table.cfs();
        private final List<HeapMemtable> memtables =
                table.memtables().stream().filter(HeapMemtable::isSwitchedOut).collect(Collectors.toList());
        /** Those of the table, and of the hidden table of each index. */
        private final Map<ColumnFamilyStore, Set<SSTableReader>> sstables;

        Cut(long truncatedAtMillis) {
            // Cassandra does not wait for the switch of a view that it dumps.
            memtables.forEach(HeapMemtable::awaitHandOver);
            sstables = FluentIterable.from(cfs.concatWithIndexes())
                    .toMap(part -> Set.copyOf(
                            Sets.filter(part.getLiveSSTables(), sstable -> !sstable.newSince(truncatedAtMillis))));
        }

        Discards discards() {
            return new Discards(
                    namesOf(Iterables.concat(sstables.values())),
                    memtables.stream().map(HeapMemtable::ledgerName).collect(Collectors.toSet()));
        }

        void apply() {
            try {
                sstables.forEach((part, removed) ->
                        part.getTracker().remove(part.equals(cfs) ? memtables : List.of(), removed, deletion(part)));
                for (ColumnFamilyStore hidden : cfs.indexManager.getAllIndexColumnFamilyStores()) {
                    FBUtilities.waitOnFuture(hidden.dumpMemtable());
                }
                CacheService.instance.invalidateRowCacheForCf(cfs.metadata());
                CacheService.instance.invalidateCounterCacheForCf(cfs.metadata());
            } finally {
                // In any case, or their spills would bring the rows back.
                cfs.readOrdering.awaitNewBarrier();
                memtables.forEach(DataRemoval.this::end);
            }
        }
    }
}
