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

/** The life of a table's indexes in its generations: opening, building, dropping, and reading a legacy one. */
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
        // Every switch holds this monitor, and attaches to its new memtable the indexes that are registered by then.
        synchronized (table.getTracker()) {
            owner.memtables().forEach(memtable -> memtable.indexes().attach(index));
        }
        if (isComplete(index)) {
            return index.getInitializationTask();
        }
        return () -> {
            awaitTablesOpened.run();
            build(index);
            // After the heap, so that it also covers what a spill has meanwhile taken out of the build's reach.
            Callable<?> ofSSTables = isRegistered(index) ? index.getInitializationTask() : null;
            return ofSSTables == null ? null : buildOfSSTables(index, ofSSTables);
        };
    }

    /** Runs Cassandra's part of a first build as part of a job, so that a file error only leads to another build. */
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

    /** If SAI cannot open the files of a spill's SSTable, it leaves that SSTable out, and a build under way still succeeds. */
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

    /** A build that a failed spill has stopped is made again in the background. */
    @Override
    public void build(Index index) {
        if (!owner.isInHeap()) {
            return;
        }
        // A stock memtable may precede or follow the generations.
        table.forceBlockingFlush(ColumnFamilyStore.FlushReason.INDEX_BUILD_STARTED);
        Job job = owner.node.jobs.create(Job.Kind.INDEX_BUILD, owner);
        job.runOnce(() -> {
            awaitSpills(index, () -> owner.node.spiller.complete(owner));
            owner.writable()
                    .ifPresent(memtable -> HeapIndex.of(table, index)
                            .ifPresentOrElse(
                                    kept -> memtable.generation().whileHeld(() -> buildOrSpill(memtable, index, kept)),
                                    () -> awaitSpills(
                                            index,
                                            () -> owner.node.spiller.spill(memtable, Spiller.Reason.MISPLACED))));
            // A generation that was switched out meanwhile has no entries, and its SSTables must be there for the rest
            // of the build.
            awaitSpills(index, () -> owner.node.spiller.complete(owner));
        });
    }

    private void awaitSpills(Index index, Runnable spills) {
        try {
            spills.run();
        } catch (IllegalStateException e) {
            IndexRebuild.schedule(owner, index);
            throw e;
        }
    }

    private void buildOrSpill(HeapMemtable memtable, Index index, HeapIndex kept) {
        GenerationIndexes indexes = memtable.generation().indexes();
        long slot = indexes.beginBuild(kept);
        Optional<Long> unused = Optional.of(slot);
        try {
            Keyspace.writeOrder.awaitNewBarrier();
            if (backfill(memtable, index, slot)) {
                // An index is removed under this monitor.
                synchronized (table.indexManager) {
                    unused = isRegistered(index) ? indexes.finishBuild(kept.definition, slot) : unused;
                }
            }
        } catch (HeapFullException e) {
            if (memtable.home().settings().whenFull == HeapSettings.WhenFull.REJECT) {
                throw e;
            }
            awaitSpills(index, () -> owner.node.spiller.spill(memtable, Spiller.Reason.REQUEST));
        } finally {
            unused.ifPresent(old -> dropSlot(indexes, old));
        }
    }

    /** Returns false if there is no more point. */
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
        // First, because a generation leaves only after its entries have reached the hidden table.
        List<HeapMemtable> memtables = owner.memtables();
        if (memtables.isEmpty()) {
            return hiddenTable.get();
        }
        List<UnfilteredRowIterator> sources = new ArrayList<>();
        memtables.forEach(
                memtable -> sources.add(memtable.indexes().legacy(index).read(memtable.generation(), value, filter)));
        // The hidden table's tombstones are for its own entries. A generation's are never out of date.
        sources.add(Transformation.apply(hiddenTable.get(), new Transformation<UnfilteredRowIterator>() {
            @Override
            protected @Nullable Row applyToRow(Row row) {
                return row.purge(DeletionPurger.PURGE_ALL, nowSecond, false);
            }
        }));
        return UnfilteredRowIterators.merge(sources);
    }
}
