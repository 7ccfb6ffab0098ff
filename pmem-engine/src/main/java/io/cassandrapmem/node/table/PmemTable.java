package io.cassandrapmem.node.table;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.storage.store.Generation;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DisallowedDirectories;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * One table of a node, with all that it has in heaps: its generations, its gate, its durable records and its counters. Every
 * table has one, since any table may enter a heap, and it outlives the {@link ColumnFamilyStore} that it is bound to.
 *
 * <p>Cassandra's view of the table lists the generations, as memtables. At most one takes writes. The others are switched out,
 * and stay until the {@link Spiller} has written them or a {@link DataRemoval} ends them; an operation must cover them all.
 *
 * <p>Any thread may call it. The monitor of the table's tracker, which every switch of memtables holds, guards the decisions
 * that depend on which memtables there are.
 */
public final class PmemTable implements FileLedger.Owner {
    public final TableId id;
    public final PmemTables node;
    public final TableGate gate = new TableGate();
    public final RequestCounts requests = new RequestCounts();
    public final TableRecord record;
    public final FileLedger ledger;
    public final DataRemoval removal = new DataRemoval(this);
    public final Job absorb;
    public final Job purge;

    /** The indexes that {@link IndexRebuild} has a job for. */
    final Set<Index> rebuilding = ConcurrentHashMap.newKeySet();

    private final Job upkeep;
    private final Job viewUpkeep;

    private volatile @Nullable ColumnFamilyStore cfs;
    private volatile String heapName = "";
    private volatile String tableName = "";
    private volatile List<Path> folders = List.of();
    /** Whether an operator wants the SSTables of a spilled table back in the heap. */
    private volatile boolean recalled;
    /** The live SSTables at the last update of the ledger. Only {@link #keepRecords} uses it. */
    private Set<Descriptor> recorded = Set.of();

    PmemTable(PmemTables node, TableId id, TableRecord record, FileLedger ledger) {
        this.node = node;
        this.id = id;
        this.record = record;
        this.ledger = ledger;
        this.absorb = node.jobs.create(Job.Kind.ABSORB, this);
        this.purge = node.jobs.create(Job.Kind.PURGE, this);
        this.upkeep = node.jobs.create(Job.Kind.UPKEEP, this);
        this.viewUpkeep = node.jobs.create(Job.Kind.UPKEEP, this);
        FileLedger.Owner last = ledger.recordedOwner(node.tableDirectories);
        describe(last.heapName(), last.tableName(), last.folders());
    }

    /** Ties it to a table that is being opened, and has no tracker yet. */
    public void bind(ColumnFamilyStore opening) {
        describe(
                heapName,
                opening.getKeyspaceName() + "." + opening.name,
                Lists.transform(opening.getDirectories().getCFDirectories(), folder -> folder.toPath()));
        cfs = opening;
    }

    /** The table as the schema stored with one of its generations names it, for a generation that no open table has. */
    public FileLedger.Owner asStoredIn(Generation generation, String heap) {
        String name = generation.description().name();
        return FileLedger.Owner.of(heap, name, usualFolders(name));
    }

    /** Names a table that is not open yet, and has no ledger to name it. */
    public void describeAs(TableMetadata schema, String heap) {
        String name = schema.keyspace + "." + schema.name;
        describe(heap, name, usualFolders(name));
    }

    private List<Path> usualFolders(String name) {
        Path folder = Path.of(name.replace('.', '/') + "-" + id.toHexString());
        return Lists.transform(node.tableDirectories, data -> data.resolve(folder));
    }

    private void describe(String heap, String table, List<Path> tableFolders) {
        heapName = heap;
        tableName = table;
        folders = List.copyOf(tableFolders);
    }

    void entered(String heap) {
        heapName = heap;
    }

    void unbind() {
        cfs = null;
        absorb.end();
        purge.end();
        viewUpkeep.end();
    }

    /** The table that it is bound to. It throws an {@link IllegalStateException} if that has been dropped. */
    public ColumnFamilyStore cfs() {
        ColumnFamilyStore bound = cfs;
        if (bound == null) {
            throw new IllegalStateException("The table " + tableName + " has been dropped.");
        }
        return bound;
    }

    public Optional<ColumnFamilyStore> bound() {
        return Optional.ofNullable(cfs);
    }

    boolean isOf(ColumnFamilyStore other) {
        return other.equals(cfs);
    }

    /** Whether it is bound to a table, which may be opening or being dropped. */
    public boolean isBound() {
        return cfs != null;
    }

    /** Whether the table has been opened in full, and no DROP has begun. */
    public boolean isOpen() {
        ColumnFamilyStore bound = cfs;
        return bound != null && bound.equals(bound.keyspace.getIfExists(id));
    }

    /** The heap that it last had a generation in. */
    @Override
    public String heapName() {
        return heapName;
    }

    @Override
    public String tableName() {
        return tableName;
    }

    @Override
    public List<Path> folders() {
        return folders;
    }

    /** The folders that {@code disk_failure_policy} has not closed to writes. */
    public List<Path> writableFolders() {
        return folders.stream()
                .filter(folder -> !DisallowedDirectories.isUnwritable(new org.apache.cassandra.io.util.File(folder)))
                .collect(Collectors.toList());
    }

    /** All its generations, whether they take writes or are switched out. */
    public List<HeapMemtable> memtables() {
        ColumnFamilyStore bound = cfs;
        return bound == null || bound.getTracker() == null
                ? List.of()
                : FluentIterable.from(bound.getTracker().getView().getAllMemtables())
                        .filter(HeapMemtable.class)
                        .toList();
    }

    /** The generations that have a successor. A switch under way counts, although it has not yet told its generation. */
    List<HeapMemtable> switchedOut() {
        // In this order, so that a generation that arrives between the two reads is not taken for one of them.
        List<HeapMemtable> all = memtables();
        Optional<HeapMemtable> current = writable();
        return all.stream()
                .filter(memtable -> !current.equals(Optional.of(memtable)))
                .collect(Collectors.toList());
    }

    /** The generation that takes its writes, unless a stock memtable does. */
    public Optional<HeapMemtable> writable() {
        return Optional.ofNullable(cfs)
                .map(ColumnFamilyStore::getCurrentMemtable)
                .filter(HeapMemtable.class::isInstance)
                .map(HeapMemtable.class::cast);
    }

    public boolean isInHeap() {
        return !memtables().isEmpty();
    }

    /** What its generations take in their heaps. */
    public long usedBytes() {
        return memtables().stream().mapToLong(HeapMemtable::getLiveDataSize).sum();
    }

    /**
     * If the table has no memtable outside a heap, records that the commit log has nothing more for it, and forgets a spill of
     * which nothing is left. Returns whether the table is settled, as it must be for a purge or an absorb.
     */
    public boolean settle() {
        ColumnFamilyStore bound = cfs;
        if (bound == null || !node.hasReplayed()) {
            return false;
        }
        synchronized (bound.getTracker()) {
            View view = bound.getTracker().getView();
            if (!bound.isValid() || !Iterables.all(view.getAllMemtables(), HeapMemtable.class::isInstance)) {
                return false;
            }
            record.settle(view.liveSSTables().isEmpty() && Iterables.size(view.getAllMemtables()) == 1);
            return true;
        }
    }

    /** Lets Cassandra delete the table's entries in the commit log, as a flush would, if the table is settled. */
    void releaseCommitLog() {
        CommitLogPosition written = CommitLog.instance.getCurrentPosition();
        if (record.isSettled()) {
            CommitLog.instance.discardCompletedSegments(id, CommitLogPosition.NONE, written);
        }
    }

    /** Whether its SSTables belong in the heap. */
    public boolean wantsAbsorb() {
        return recalled || !record.isSpilled();
    }

    /** Asks for its SSTables to be absorbed although it was spilled. It counts as spilled until they all are. */
    public void recall() {
        recalled = true;
        absorb.end();
    }

    /** Durably keeps its SSTables out of the heap until the next {@link #recall}. */
    void keepSpilled() {
        record.setSpilled(true);
        recalled = false;
    }

    /** The id of its next SSTable. A table that has nothing to do with a heap keeps Cassandra's. */
    public SSTableId nextSSTableId(SSTableId proposed) {
        return heapName.isEmpty() ? proposed : ledger.nextId(this, proposed);
    }

    /** Brings its records up to date. One thread calls this every second, and a failure shows as a job. */
    public void keepRecords() {
        ColumnFamilyStore bound = cfs;
        if ((bound != null && !isOpen()) || (heapName.isEmpty() && !record.isBehind())) {
            return;
        }
        viewUpkeep.attemptIfDue(() -> withViews(ViewUpdates::review));
        upkeep.attemptIfDue(() -> {
            record.flush();
            if (bound == null || !isInHeap()) {
                ledger.deleteIfUnused(this, this::isInHeap);
                return;
            }
            Set<Descriptor> live = bound.getLiveSSTables().stream()
                    .map(sstable -> sstable.descriptor)
                    .collect(Collectors.toSet());
            if (ledger.isBehind() || ledger.lacksNewestId() || !live.equals(recorded)) {
                ledger.update(this);
                recorded = live;
            }
            if (settle() && writable().filter(HeapMemtable::keepsCommitLog).isPresent()) {
                releaseCommitLog();
            }
            writable().ifPresent(memtable -> memtable.indexes().dropAbsorbedEntries());
        });
    }

    /** For a node that has been drained, and so writes no further SSTable. It must follow the last {@link #keepRecords}. */
    public void closeRecords() {
        if (!heapName.isEmpty() && node.hasReplayed()) {
            viewUpkeep.attempt(() -> withViews(ViewUpdates::close));
            upkeep.attempt(() -> {
                record.flush();
                if (isInHeap()) {
                    ledger.close(this);
                } else {
                    ledger.deleteIfUnused(this, this::isInHeap);
                }
            });
        }
    }

    /** A generation that is switched out is left to its spill. */
    private void withViews(Consumer<ViewUpdates> work) {
        writable()
                .filter(memtable -> memtable.generation().store().heap().takesWrites())
                .ifPresent(memtable -> memtable.generation().whileHeld(() -> work.accept(memtable.views())));
    }

    @Override
    public String toString() {
        return tableName;
    }
}
