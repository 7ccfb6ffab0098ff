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
 * Permanently removes generations and SSTables from one table: for a TRUNCATE, for a DROP, or because their rows have
 * been copied elsewhere.
 *
 * <p>A tombstone in the heap can delete a row in an SSTable, and the reverse. So generations and SSTables that are
 * removed together must disappear atomically, both on disk and for readers. On disk, the atomic step is one write of
 * the table's {@link FileLedger}. An SSTable's files are deleted later, when its last reader has finished, and a failed
 * deletion is retried.
 *
 * <p>This class has no lock. TRUNCATE and DROP first call {@link #stopJobs}, so that no purge, absorb or spill runs
 * during the removal. The state of a DROP is changed only by schema changes, which run one at a time. Any thread may
 * read that state.
 */
public final class DataRemoval {
    private static final Logger LOG = LoggerFactory.getLogger(DataRemoval.class);

    private final PmemTable table;
    /** The number of pauses from {@link #stopJobs} that are still open. */
    private final AtomicInteger activeRemovals = new AtomicInteger();
    /** Keeps the jobs stopped from {@link #beginDrop} until {@link #unload}. Null unless a DROP is under way. */
    private volatile @Nullable Pause dropPause;

    /** Whether the DROP under way failed to take its snapshot, so that the rows must be kept for a later attempt. */
    private volatile boolean snapshotFailed;

    /** The names of the SSTables that the DROP under way leaves on disk for the later attempt at its snapshot. */
    private final Set<String> orphaned = ConcurrentHashMap.newKeySet();

    DataRemoval(PmemTable table) {
        this.table = table;
    }

    /**
     * Stops the table's purges, absorbs and spills, and waits until none is running. An operation calls this before it
     * removes rows, and must close the returned pause exactly once.
     */
    public Pause stopJobs() {
        Pause gate = table.gate.pause();
        Pause spills = table.node.spiller.suspend(table);
        activeRemovals.incrementAndGet();
        return () -> {
            activeRemovals.decrementAndGet();
            spills.close();
            gate.close();
        };
    }

    /**
     * Removes SSTables whose content has been copied into the heap.
     *
     * @param from the table, or the hidden table of one of its indexes
     * @param claimed the SSTables, which the caller has marked as compacting
     */
    public void removeSSTables(ColumnFamilyStore from, Set<SSTableReader> claimed) {
        table.ledger.discard(table, new Discards(namesOf(claimed), Set.of()), Map.of());
        from.getTracker().remove(List.of(), claimed, deletionAfterLastRead(from));
    }

    /**
     * Whether a TRUNCATE can remove all of the table's data: every heap that holds a generation accepts writes, and no
     * spill has published SSTables without finishing. The caller has {@linkplain #stopJobs stopped the jobs}.
     */
    public boolean canTruncate() {
        assert isUnderWay() : "the jobs must be stopped first";
        return !table.node.spiller.isInstalling(table)
                && table.memtables().stream()
                        .allMatch(
                                memtable -> memtable.generation().store().heap().takesWrites());
    }

    /**
     * Removes the switched-out generations of a table and its views, and the SSTables that a TRUNCATE covers. One write
     * of the first table's ledger commits the whole removal, and a failure before that write removes nothing. The
     * caller has {@linkplain #stopJobs stopped the jobs} of all the tables, and has disabled compactions.
     *
     * @param tables the base table and its views, as far as they are in a heap; not empty
     * @param truncatedAtMillis SSTables with data newer than this time are kept
     */
    public static void truncate(List<PmemTable> tables, long truncatedAtMillis) {
        List<TruncatedData> truncated = tables.stream()
                .map(table -> table.removal.new TruncatedData(truncatedAtMillis))
                .collect(Collectors.toList());
        PmemTable first = tables.get(0);
        Map<TableId, Discards> ofViews = new HashMap<>();
        for (int i = 1; i < tables.size(); i++) {
            // After a crash, startup finds the view's folders through the view's own ledger, so write that ledger
            // first.
            tables.get(i).ledger.update(tables.get(i));
            ofViews.put(tables.get(i).id, truncated.get(i).discards());
        }
        first.ledger.discard(first, truncated.get(0).discards(), ofViews);
        ofViews.forEach((id, discards) -> {
            PmemTable view = first.node.of(id);
            view.ledger.adopt(discards);
            first.node.jobs.runNowOrLater(view, () -> {
                view.ledger.update(view);
                first.ledger.viewHasRecorded(id, discards);
            });
        });
        Throwables.maybeFail(Throwables.perform(null, truncated.stream().map(data -> data::apply)));
    }

    /**
     * Whether an SSTable no longer belongs to the table, and is in the table's folder only until it can be deleted or
     * moved to a snapshot.
     */
    public boolean isDiscarded(Descriptor sstable) {
        String name = SSTableFiles.nameOf(sstable);
        return table.ledger.isDiscardedOrOrphaned(name)
                && table.folders().stream()
                        .map(folder -> new File(folder.resolve(name)).parent().toCanonical())
                        .anyMatch(sstable.directory::equals);
    }

    /** Whether a TRUNCATE, a restore or a DROP has stopped the table's jobs. */
    public boolean isUnderWay() {
        return activeRemovals.get() > 0;
    }

    /** Stops the table's jobs until {@link #unload} completes the DROP. */
    public void beginDrop() {
        dropPause = stopJobs();
    }

    public boolean isDropping() {
        return dropPause != null;
    }

    /** Notes that the snapshot of a DROP has failed, so that the DROP must leave the rows where they are. */
    public void keepForSnapshot() {
        snapshotFailed = true;
        // Take the SSTables out of the tracker now and not in unload(): a compaction that ends after Cassandra has
        // invalidated the table deletes the SSTables that the compaction has claimed.
        ColumnFamilyStore cfs = table.cfs();
        cfs.runWithCompactionsDisabled(
                Executors.callable(() -> dropSSTables(cfs, true)), OperationType.P0, true, false);
    }

    /**
     * Detaches the table from its {@link ColumnFamilyStore}. A file error does not make this method throw, because a
     * DROP cannot stop half way.
     *
     * @param dropData true for a DROP; false if the table keeps its data and will be opened again
     * @param keep receives all the table's generations if they stay in their heaps, which they do if {@code dropData}
     *     is false or the DROP's snapshot has failed. It also receives the names of the SSTables that belong in that
     *     snapshot.
     */
    public void unload(boolean dropData, BiConsumer<List<Generation>, Set<String>> keep) {
        ColumnFamilyStore cfs = table.cfs();
        try (Pause pause = Objects.requireNonNullElseGet(dropPause, this::stopJobs)) {
            dropPause = null;
            List<HeapMemtable> memtables = table.memtables();
            memtables.forEach(table.node.spiller::forget);
            if (dropData && !memtables.isEmpty()) {
                cfs.concatWithIndexes().forEach(part -> dropSSTables(part, part.equals(cfs) && snapshotFailed));
                FileLedger.Owner dropped = table.copy();
                table.node.jobs.runNowOrLater(dropped, () -> table.ledger.catchUp(dropped));
            }
            table.unbind();
            if (dropData && !snapshotFailed) {
                memtables.forEach(this::removeGeneration);
            } else if (!memtables.isEmpty()) {
                keep.accept(Lists.transform(memtables, HeapMemtable::generation), Set.copyOf(orphaned));
            }
            snapshotFailed = false;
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

    /**
     * Takes the SSTables that are not being compacted out of a dropped table. They are noted in the ledger, because a
     * new table may get the same id, and so the same folder, and must not load them.
     *
     * @param keepFiles true to leave the files for the DROP's snapshot; false to delete them
     */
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
                from.getTracker().remove(List.of(), idle, deletionAfterLastRead(from));
            }
        }
    }

    /**
     * Ends the generation's spill, then retires the generation and frees its space, retrying in the background on
     * failure.
     */
    private void removeGeneration(HeapMemtable memtable) {
        table.node.spiller.forget(memtable);
        memtable.indexes().forget();
        memtable.rowsMovedTo(List.of());
        table.node.jobs.runNowOrLater(table, () -> {
            memtable.generation().retire();
            table.ledger.forgetTruncated(memtable.ledgerName());
            memtable.generation().discard();
        });
    }

    /**
     * Returns a function that gives, for an SSTable, the action that deletes its files once its last reference is
     * released. The action must not refer to the {@link SSTableReader}.
     */
    private Function<SSTableReader, Runnable> deletionAfterLastRead(ColumnFamilyStore from) {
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

    /** The generations and SSTables that one TRUNCATE removes from this table. */
    private final class TruncatedData {
        private final ColumnFamilyStore cfs = table.cfs();
        private final List<HeapMemtable> memtables =
                table.memtables().stream().filter(HeapMemtable::isSwitchedOut).collect(Collectors.toList());
        /** The SSTables to remove, keyed by their owner: the table, or the hidden table of one of its indexes. */
        private final Map<ColumnFamilyStore, Set<SSTableReader>> sstables;

        TruncatedData(long truncatedAtMillis) {
            assert isUnderWay() : "the jobs must be stopped first";
            // When Cassandra dumps a view's memtable, it does not wait for the switch to complete, so wait here.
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

        /** Hides the data from readers and then frees it. The ledger has already recorded the removal. */
        void apply() {
            try {
                sstables.forEach((part, removed) -> part.getTracker()
                        .remove(part.equals(cfs) ? memtables : List.of(), removed, deletionAfterLastRead(part)));
                for (ColumnFamilyStore hidden : cfs.indexManager.getAllIndexColumnFamilyStores()) {
                    FBUtilities.waitOnFuture(hidden.dumpMemtable());
                }
                CacheService.instance.invalidateRowCacheForCf(cfs.metadata());
                CacheService.instance.invalidateCounterCacheForCf(cfs.metadata());
            } finally {
                // Remove the generations even after a failure above. Otherwise their spills would write the truncated
                // rows to SSTables.
                cfs.readOrdering.awaitNewBarrier();
                memtables.forEach(DataRemoval.this::removeGeneration);
            }
        }
    }
}
