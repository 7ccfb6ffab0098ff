package io.cassandrapmem.node.operations;

import com.google.common.base.Throwables;
import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.index.HeapIndex;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.maintenance.TaskProgress;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.IndexRebuild;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.Spiller;
import io.cassandrapmem.overlay.JobThread;
import io.cassandrapmem.overlay.ResidentIndexes;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.CommitBatch;
import io.cassandrapmem.storage.store.GenerationIndexes;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.db.transform.Transformation;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.IndexStatusManager;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;

/**
 * Opens, builds and drops a table's secondary indexes in its generations, and reads the entries of a legacy index.
 *
 * <p>Has no mutable state. Any thread may call it.
 */
public final class TableIndexes implements ResidentIndexes {
    private static final int PARTITIONS_PER_BATCH = 256;

    private final PmemTable owner;
    private final ColumnFamilyStore table;
    private final Runnable awaitTablesOpened;

    public TableIndexes(PmemTable owner, Runnable awaitTablesOpened) {
        this.owner = owner;
        this.table = owner.cfs();
        this.awaitTablesOpened = awaitTablesOpened;
    }

    @Override
    public @Nullable Callable<?> initialisation(Index index) {
        // Every memtable switch holds the tracker's monitor, and attaches the indexes that are registered by then to
        // the new memtable. So either this code or the switch attaches the index to each memtable.
        synchronized (table.getTracker()) {
            owner.memtables().forEach(memtable -> memtable.indexes().attach(index));
        }
        if (isComplete(index)) {
            return index.getInitializationTask();
        }
        return () -> {
            awaitTablesOpened.run();
            build(index);
            // The SSTables are indexed after the heap, so that their build also covers any rows that a spill moved out
            // of the heap during the heap's build.
            Callable<?> ofSSTables = isRegistered(index) ? index.getInitializationTask() : null;
            return ofSSTables == null ? null : buildOfSSTables(index, ofSSTables);
        };
    }

    /**
     * Runs Cassandra's first build of the index over the SSTables, with the thread marked as running a job. A file
     * error then schedules a rebuild instead of triggering {@code disk_failure_policy}.
     */
    private <T> T buildOfSSTables(Index index, Callable<T> build) throws InterruptedException, ExecutionException {
        FutureTask<T> task = new FutureTask<>(build);
        JobThread.run(task);
        try {
            return task.get();
        } catch (ExecutionException e) {
            if (Throwables.getRootCause(e) instanceof JobThread.FileFailure) {
                IndexRebuild.schedule(owner, index);
            }
            throw e;
        }
    }

    /**
     * Refuses an index that is incomplete in a generation, or that was marked as failed during its build. If SAI cannot
     * open the index files of a spill's SSTable, it omits that SSTable, yet a build in progress still reports success.
     * A rebuild is scheduled in that case.
     */
    @Override
    public boolean approve(Index index) {
        Index.Status status = IndexStatusManager.instance.getIndexStatus(
                FBUtilities.getBroadcastAddressAndPort(), table.getKeyspaceName(), index.getIndexMetadata().name);
        if (status == Index.Status.BUILD_FAILED && !owner.heapName().isEmpty()) {
            IndexRebuild.schedule(owner, index);
            return false;
        }
        return isComplete(index);
    }

    private boolean isComplete(Index index) {
        String definition = HeapIndex.definitionOf(index.getIndexMetadata());
        return owner.memtables().stream()
                .allMatch(memtable -> memtable.generation().indexes().isComplete(definition));
    }

    /** If a failed spill stops the build, this throws and schedules a rebuild in the background. */
    @Override
    public void build(Index index) {
        if (!owner.isInHeap()) {
            return;
        }
        // The table may also have one of Cassandra's own memtables, older or newer than the generations.
        table.forceBlockingFlush(ColumnFamilyStore.FlushReason.INDEX_BUILD_STARTED);
        Job job = owner.node.jobs.create(Job.Kind.INDEX_BUILD, owner);
        job.runOnce(() -> {
            awaitSpills(index, () -> owner.node.spiller.complete(owner));
            owner.writable()
                    .ifPresent(memtable -> HeapIndex.of(table, index)
                            .ifPresentOrElse(
                                    heapIndex -> memtable.generation()
                                            .whileHeld(() -> buildOrSpill(memtable, index, heapIndex)),
                                    () -> awaitSpills(
                                            index,
                                            () -> owner.node.spiller.spill(memtable, Spiller.Reason.MISPLACED))));
            // A generation that was switched out during the build has no entries for this index. Its spill must finish
            // now, so that Cassandra's part of the build finds the spill's SSTables.
            awaitSpills(index, () -> owner.node.spiller.complete(owner));
        });
    }

    /** Runs an action that waits for spills. If a spill fails, schedules a rebuild of the index and rethrows. */
    private void awaitSpills(Index index, Runnable spills) {
        try {
            spills.run();
        } catch (IllegalStateException e) {
            IndexRebuild.schedule(owner, index);
            throw e;
        }
    }

    private void buildOrSpill(HeapMemtable memtable, Index index, HeapIndex heapIndex) {
        GenerationIndexes indexes = memtable.generation().indexes();
        long slot = indexes.beginBuild(heapIndex);
        Optional<Long> slotToDrop = Optional.of(slot);
        try {
            Keyspace.writeOrder.awaitNewBarrier();
            if (backfill(memtable, index, slot)) {
                // Cassandra removes an index under this monitor, so the index stays registered from the check until the
                // build is recorded as finished.
                synchronized (table.indexManager) {
                    slotToDrop = isRegistered(index) ? indexes.finishBuild(heapIndex.definition, slot) : slotToDrop;
                }
            }
        } catch (HeapFullException e) {
            if (memtable.home().settings().whenFull == HeapSettings.WhenFull.REJECT) {
                throw e;
            }
            awaitSpills(index, () -> owner.node.spiller.spill(memtable, Spiller.Reason.REQUEST));
        } finally {
            slotToDrop.ifPresent(old -> dropSlot(indexes, old));
        }
    }

    /**
     * Writes the index entries of the generation's existing rows into the slot.
     *
     * @return false if the build was abandoned because the generation was switched out or the index was dropped
     */
    private boolean backfill(HeapMemtable memtable, Index index, long slot) {
        Iterator<List<StoredPartition>> batches =
                Iterators.partition(memtable.generation().scan(KeyRange.ALL), PARTITIONS_PER_BATCH);
        try (TaskProgress progress = TaskProgress.begin(
                table.metadata(),
                OperationType.INDEX_BUILD,
                memtable.generation().sizeBytes(),
                List.of())) {
            while (batches.hasNext()) {
                List<StoredPartition> partitions = batches.next();
                try (CommitBatch batch = new CommitBatch(memtable.generation())) {
                    partitions.forEach(partition -> batch.backfill(partition, slot));
                }
                if (memtable.isSwitchedOut() || !isRegistered(index)) {
                    return false;
                }
                progress.advance(partitions.stream()
                        .mapToLong(StoredPartition::sizeBytes)
                        .sum());
            }
        }
        return true;
    }

    @Override
    public void drop(Index index) {
        for (HeapMemtable memtable : owner.memtables()) {
            GenerationIndexes indexes = memtable.generation().indexes();
            memtable.generation()
                    .whileHeld(() -> indexes.forget(HeapIndex.definitionOf(index.getIndexMetadata()))
                            .ifPresent(slot -> dropSlot(indexes, slot)));
        }
    }

    private void dropSlot(GenerationIndexes indexes, long slot) {
        table.readOrdering.awaitNewBarrier();
        indexes.drop(slot);
    }

    private boolean isRegistered(Index index) {
        return table.indexManager.listIndexes().stream().anyMatch(Predicate.isEqual(index));
    }

    @Override
    public UnfilteredRowIterator read(
            CassandraIndex index,
            DecoratedKey value,
            ClusteringIndexFilter filter,
            long nowSecond,
            Supplier<UnfilteredRowIterator> hiddenTable) {
        // List the generations before reading the hidden table. A spill adds a generation's entries to the hidden table
        // before it removes the generation, so this order misses no entry.
        List<HeapMemtable> memtables = owner.memtables();
        if (memtables.isEmpty()) {
            return hiddenTable.get();
        }
        List<UnfilteredRowIterator> sources = new ArrayList<>();
        memtables.forEach(
                memtable -> sources.add(memtable.indexes().legacy(index).read(memtable.generation(), value, filter)));
        // Drop the hidden table's tombstones before the merge. They apply only to the hidden table's own entries, and
        // must not shadow a generation's entries, which are never out of date.
        sources.add(Transformation.apply(hiddenTable.get(), new Transformation<UnfilteredRowIterator>() {
            @Override
            protected @Nullable Row applyToRow(Row row) {
                return row.purge(DeletionPurger.PURGE_ALL, nowSecond, false);
            }
        }));
        return UnfilteredRowIterators.merge(sources);
    }
}
