package io.cassandrapmem.node.table;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.storage.store.Generation;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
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
 * One table of a node, with everything that the table has in heaps: its generations, its gate, its durable records and
 * its counters. Every table has a {@code PmemTable}, because any table may move into a heap. The object outlives the
 * {@link ColumnFamilyStore} that it is bound to.
 *
 * <p>The generations are listed, as memtables, in the {@link View} of Cassandra's tracker. At most one generation takes
 * writes. The others are switched out, and stay in the view until the {@link Spiller} has written them to SSTables or
 * {@link DataRemoval} has removed them. An operation on the table must cover all the generations.
 *
 * <p>Any thread may call this class, except where a method says otherwise. It has no lock of its own. Every switch of
 * memtables holds the monitor of the table's tracker, so a decision that depends on which memtables exist is made under
 * that monitor.
 */
public final class PmemTable implements FileLedger.Owner {
    public final TableId id;
    public final PmemTables node;
    public final TableGate gate = new TableGate();
    /** The prepared statements that this node has coordinated. */
    public final RequestCounts requests = new RequestCounts();
    /** The reads and writes that other nodes have sent to this replica. */
    public final RequestCounts replicaRequests = new RequestCounts();
    /** The reads that left the short path because the replicas' digests differed. */
    public final LongAdder digestMismatches = new LongAdder();

    public final TableRecord record;
    public final FileLedger ledger;
    public final DataRemoval removal = new DataRemoval(this);
    public final Job absorb;
    public final Job purge;
    public final Job compression;
    public final Job guardrails;
    /** Estimates whether the table, which has outgrown its heap, fits again. */
    public final Job sizing;

    /** The indexes that {@link IndexRebuild} has a job for. */
    final Set<Index> rebuilding = ConcurrentHashMap.newKeySet();

    private final Job upkeep;
    private final Job viewUpkeep;

    /** Null before {@link #bind} and after {@link #unbind}. */
    private volatile @Nullable ColumnFamilyStore cfs;

    private volatile String heapName = "";
    private volatile String tableName = "";
    private volatile List<Path> folders = List.of();
    /** Whether the SSTables of a spilled table are wanted back in the heap. */
    private volatile boolean recalled;
    /** The live SSTables when {@link #keepRecords} last updated the ledger. Only the thread of that method uses it. */
    private Set<Descriptor> recordedSSTables = Set.of();

    PmemTable(PmemTables node, TableId id, TableRecord record, FileLedger ledger) {
        this.node = node;
        this.id = id;
        this.record = record;
        this.ledger = ledger;
        this.absorb = node.jobs.create(Job.Kind.ABSORB, this);
        this.purge = node.jobs.create(Job.Kind.PURGE, this);
        this.compression = node.jobs.create(Job.Kind.UPKEEP, this);
        this.guardrails = node.jobs.create(Job.Kind.UPKEEP, this);
        this.sizing = node.jobs.create(Job.Kind.UPKEEP, this);
        this.upkeep = node.jobs.create(Job.Kind.UPKEEP, this);
        this.viewUpkeep = node.jobs.create(Job.Kind.UPKEEP, this);
        FileLedger.Owner last = ledger.recordedOwner(node.tableDirectories);
        describe(last.heapName(), last.tableName(), last.folders());
    }

    /** Binds this object to a {@link ColumnFamilyStore} that is under construction and has no tracker yet. */
    public void bind(ColumnFamilyStore opening) {
        describe(
                heapName,
                opening.getKeyspaceName() + "." + opening.name,
                Lists.transform(opening.getDirectories().getCFDirectories(), folder -> folder.toPath()));
        cfs = opening;
    }

    /**
     * Returns the table's name and folders according to the schema that is stored with a generation. This serves a
     * generation that belongs to no open table.
     */
    public FileLedger.Owner asStoredIn(Generation generation, String heap) {
        String name = generation.description().name();
        return FileLedger.Owner.of(heap, name, usualFolders(name));
    }

    /** Sets the name, heap and folders of a table that is not open yet and has no ledger to read them from. */
    public void describeAs(TableMetadata schema, String heap) {
        String name = schema.keyspace + "." + schema.name;
        describe(heap, name, usualFolders(name));
    }

    /** Returns the folder that Cassandra would give the table {@code keyspace.table} in each data directory. */
    private List<Path> usualFolders(String name) {
        Path folder = Path.of(name.replace('.', '/') + "-" + id.toHexString());
        return Lists.transform(node.tableDirectories, data -> data.resolve(folder));
    }

    private void describe(String heap, String table, List<Path> tableFolders) {
        heapName = heap;
        tableName = table;
        folders = List.copyOf(tableFolders);
    }

    void setHeapName(String heap) {
        heapName = heap;
    }

    void unbind() {
        cfs = null;
        List.of(absorb, purge, compression, guardrails, sizing, viewUpkeep).forEach(Job::end);
    }

    /**
     * Returns the bound {@link ColumnFamilyStore}.
     *
     * @throws IllegalStateException if none is bound, as after a DROP
     */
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

    boolean isBoundTo(ColumnFamilyStore other) {
        return other.equals(cfs);
    }

    /** Whether a {@link ColumnFamilyStore} is bound. That table may still be opening, or may be in a DROP. */
    public boolean isBound() {
        return cfs != null;
    }

    /** Whether the table has been opened in full, and no DROP has begun. */
    public boolean isOpen() {
        ColumnFamilyStore bound = cfs;
        return bound != null && bound.equals(bound.keyspace.getIfExists(id));
    }

    /** The name of the heap in which the table last had a generation, or the empty string if none is known. */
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

    /** All the table's generations, whether they take writes or are switched out. */
    public List<HeapMemtable> memtables() {
        ColumnFamilyStore bound = cfs;
        return bound == null || bound.getTracker() == null
                ? List.of()
                : FluentIterable.from(bound.getTracker().getView().getAllMemtables())
                        .filter(HeapMemtable.class)
                        .toList();
    }

    /**
     * The generations that are not the current memtable. During a switch this includes the old generation, even before
     * its {@link HeapMemtable#isSwitchedOut} returns true.
     */
    List<HeapMemtable> switchedOut() {
        // Read the list before the current memtable. Otherwise a generation that a switch adds between the two reads
        // would be mistaken for a switched-out generation.
        List<HeapMemtable> all = memtables();
        Optional<HeapMemtable> current = writable();
        return all.stream()
                .filter(memtable -> !current.equals(Optional.of(memtable)))
                .collect(Collectors.toList());
    }

    /**
     * The generation that takes the table's writes. Empty if a stock memtable takes them, or the table is not bound.
     */
    public Optional<HeapMemtable> writable() {
        return Optional.ofNullable(cfs)
                .map(ColumnFamilyStore::getCurrentMemtable)
                .filter(HeapMemtable.class::isInstance)
                .map(HeapMemtable.class::cast);
    }

    public boolean isInHeap() {
        return !memtables().isEmpty();
    }

    /** The bytes that the table's generations occupy in their heaps. */
    public long usedBytes() {
        return memtables().stream().mapToLong(HeapMemtable::getLiveDataSize).sum();
    }

    /** Returns the sum of {@link Generation#rawBytes}, which is what an export of the table reserves on a disk. */
    public long rawBytes() {
        return memtables().stream()
                .mapToLong(memtable -> memtable.generation().rawBytes())
                .sum();
    }

    /**
     * Marks the table as settled if all its memtables are in heaps: the record then says that commit log replay has
     * nothing for the table. Also clears the record's spilled flag if the table has only one generation and no SSTable.
     *
     * @return whether the table is settled, which a purge or an absorb requires. False until the commit log has been
     *     replayed.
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

    /** Whether the table's SSTables should be absorbed into the heap. */
    public boolean wantsAbsorb() {
        return recalled || !record.isSpilled();
    }

    /**
     * Asks for the table's SSTables to be absorbed although the table was spilled. The table counts as spilled until
     * all of them have been absorbed.
     */
    public void recall() {
        recalled = true;
        absorb.end();
    }

    /**
     * Durably marks the table as spilled, so that its SSTables are not absorbed until the next {@link #recall}. A table
     * that an operator keeps in SSTables stays there, even if a full heap spills it again.
     */
    void keepSpilled(boolean isRequested) {
        boolean isKept = isRequested || (!wantsAbsorb() && !record.isSpilledForRoom());
        record.setSpill(isKept ? TableRecord.Spill.ON_REQUEST : TableRecord.Spill.FOR_ROOM);
        recalled = false;
    }

    /**
     * Returns the id for the table's next SSTable, and records the id in the ledger. A table without a
     * {@linkplain #heapName heap} gets the id that Cassandra proposed.
     */
    public SSTableId nextSSTableId(SSTableId proposed) {
        return heapName.isEmpty() ? proposed : ledger.nextId(this, proposed);
    }

    /**
     * Brings the table's record, ledger and view log up to date, and releases commit log entries and index SSTables
     * that are no longer needed. A single thread calls this every second. A failure is not thrown, and shows as a
     * failed job.
     */
    public void keepRecords() {
        ColumnFamilyStore bound = cfs;
        if ((bound != null && !isOpen()) || (heapName.isEmpty() && !record.needsFlush())) {
            return;
        }
        viewUpkeep.attemptIfDue(() -> withWritableViewUpdates(ViewUpdates::review));
        upkeep.attemptIfDue(() -> {
            record.flush();
            if (bound == null || !isInHeap()) {
                ledger.deleteIfUnused(this, this::isInHeap);
                return;
            }
            Set<Descriptor> live = bound.getLiveSSTables().stream()
                    .map(sstable -> sstable.descriptor)
                    .collect(Collectors.toSet());
            if (ledger.isBehind() || ledger.lacksNewestId() || !live.equals(recordedSSTables)) {
                ledger.update(this);
                recordedSSTables = live;
            }
            if (settle() && writable().filter(HeapMemtable::keepsCommitLog).isPresent()) {
                releaseCommitLog();
            }
            writable().ifPresent(memtable -> memtable.indexes().dropAbsorbedEntries());
        });
    }

    /**
     * Writes the table's records for the last time. The node must have been drained, so that it writes no further
     * SSTable, and the last call of {@link #keepRecords} must have returned.
     */
    public void closeRecords() {
        if (!heapName.isEmpty() && node.hasReplayed()) {
            viewUpkeep.attempt(() -> withWritableViewUpdates(ViewUpdates::close));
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

    /**
     * Waits until the heap has no record of the view updates of any write that has ended. Such a record holds the
     * written values.
     *
     * @throws JobBlockedException if the updates do not become durable in time
     */
    public void removeViewRecords() {
        withWritableViewUpdates(ViewUpdates::removeEnded);
    }

    /**
     * Runs work on the view updates of the generation that takes writes. The view updates of a switched-out generation
     * are handled by its spill.
     */
    private void withWritableViewUpdates(Consumer<ViewUpdates> work) {
        writable()
                .filter(memtable -> memtable.generation().store().heap().takesWrites())
                .ifPresent(memtable -> memtable.generation().whileHeld(() -> work.accept(memtable.views())));
    }

    @Override
    public String toString() {
        return tableName;
    }
}
