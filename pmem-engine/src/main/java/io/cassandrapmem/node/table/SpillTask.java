package io.cassandrapmem.node.table;

import com.google.common.collect.Collections2;
import com.google.common.collect.Streams;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.disk.ExportPass;
import io.cassandrapmem.node.disk.SSTableDraft;
import io.cassandrapmem.node.disk.SSTableFiles;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.table.Spiller.Reason;
import io.cassandrapmem.storage.format.FormatException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves one generation to SSTables, in as many attempts as it takes. An attempt goes through these steps:
 *
 * <ol>
 *   <li>Reserve the disk space.
 *   <li>Switch the generation out, if it still takes writes, and wait until the updates of the table's materialized
 *       views no longer depend on the generation.
 *   <li>Write a draft, and publish its SSTables in the table's folders.
 *   <li>Retire the generation.
 *   <li>Replace the generation with the SSTables in the table's tracker, and free the generation's space.
 * </ol>
 *
 * <p>A failure before the SSTables are published leaves the rows in the heap and deletes the files. After a later
 * failure the SSTables are kept, and the next attempt resumes by retiring the generation. A crash between publishing
 * and retiring leaves the rows in both places, and reads merge the two copies.
 *
 * <p>At most one attempt runs at a time, on a thread of the {@link Spiller} and without the spiller's lock. That lock
 * guards {@link #reasons} and {@link #failure}, and every change of {@link #phase} and {@link #cancelled}. Only the
 * running attempt writes {@link #export} and {@link #published}. Any thread may read the volatile fields.
 */
public final class SpillTask {
    private static final Logger LOG = LoggerFactory.getLogger(SpillTask.class);

    /** A spill's scheduling state in the {@link Spiller}. */
    enum Phase {
        /** The spill is queued as soon as the spiller has started and the table is not suspended. */
        DUE,
        QUEUED,
        RUNNING,
        /** The last attempt failed. The spill waits for its retry delay to pass, or for an explicit retry. */
        AWAITING_RETRY,
        ENDED
    }

    final HeapMemtable memtable;
    final Job job;
    final Set<Reason> reasons = EnumSet.noneOf(Reason.class);

    volatile Phase phase = Phase.DUE;
    /** Tells the running attempt to stop. The attempt checks this flag between rows. */
    volatile boolean cancelled;

    /** The pass over the rows that the running attempt has begun, or null. */
    private volatile @Nullable ExportPass export;
    /**
     * Why the last failed attempt failed, or null. It is kept here because the job forgets its failure when it ends.
     */
    private @Nullable IllegalStateException failure;
    /**
     * The SSTables of step 3, or null until that step has succeeded. From then on they may be the only copy of the
     * rows, so a retry must reuse them.
     */
    private volatile @Nullable List<SSTableReader> published;

    SpillTask(HeapMemtable memtable, Job job) {
        this.memtable = memtable;
        this.job = job;
    }

    public long sizeBytes() {
        return memtable.generation().rawBytes();
    }

    /**
     * Estimates the bytes that the spill has yet to write. Returns 0 if the generation still takes writes and no
     * attempt is under way.
     */
    public long remainingBytes() {
        ExportPass running = export;
        return running != null ? running.remainingBytes() : memtable.isSwitchedOut() || isUnderWay() ? sizeBytes() : 0;
    }

    PmemTable table() {
        return memtable.table();
    }

    boolean hasPublished() {
        return published != null;
    }

    /** Whether an attempt is due, queued or running. */
    boolean hasPendingAttempt() {
        return phase != Phase.AWAITING_RETRY && phase != Phase.ENDED;
    }

    /**
     * Whether an attempt is queued or running, and can be expected to free space. A retry counts only once it is
     * writing rows, because most retries fail again at their first step.
     */
    boolean isUnderWay() {
        return (phase == Phase.QUEUED || phase == Phase.RUNNING)
                && (job.problem().isEmpty() || export != null);
    }

    /**
     * Records a failed attempt. If the generation still takes writes, the reasons {@code REQUEST} and {@code SCRUB} are
     * dropped, because their callers wait for the attempt and receive the failure. The caller holds the spiller's lock.
     */
    void recordFailure() {
        phase = Phase.AWAITING_RETRY;
        failure = job.failure();
        if (!memtable.isSwitchedOut()) {
            reasons.removeAll(Set.of(Reason.REQUEST, Reason.SCRUB));
        }
    }

    /** Whether a failed spill still has a reason to be retried. The caller holds the spiller's lock. */
    boolean isStillWanted() {
        return memtable.isSwitchedOut()
                || (reasons.contains(Reason.MISPLACED) && memtable.isMisplaced())
                || (reasons.contains(Reason.FULL_HEAP)
                        && !memtable.home().throttle().hasAmpleRoom());
    }

    /** Returns a new exception for a caller that waited for the spill. The caller holds the spiller's lock. */
    IllegalStateException failure() {
        return failure == null ? job.failure() : new IllegalStateException(failure.getMessage());
    }

    /**
     * Makes one attempt, and throws if the attempt fails or is cancelled.
     *
     * @param attemptReasons a copy of {@link #reasons}, taken when the attempt began
     */
    void attempt(Set<Reason> attemptReasons) {
        assert phase == Phase.RUNNING : phase;
        if (!memtable.generation().store().heap().takesWrites()) {
            throw new JobBlockedException(
                    "the heap takes no writes, and so cannot give up the rows. Restart the node.");
        }
        job.setRemainingBytesSource(this::remainingBytes);
        List<Index> queryable = IndexRebuild.queryable(table());
        try {
            List<SSTableReader> sstables = Objects.requireNonNullElseGet(published, () -> write(attemptReasons));
            published = sstables;
            install(sstables);
        } finally {
            export = null;
            IndexRebuild.scheduleFailed(table(), queryable);
        }
    }

    private List<SSTableReader> write(Set<Reason> attemptReasons) {
        PmemTable table = table();
        try (SSTableDraft draft = table.node.disks.draft(table, table.writableFolders(), sizeBytes())) {
            switchOut(attemptReasons);
            flushViewUpdates(attemptReasons.contains(Reason.SCRUB));
            if (!memtable.isClean()) {
                log(attemptReasons);
                try (ExportPass pass = new ExportPass(memtable.generation(), () -> cancelled)) {
                    export = pass;
                    new TableExport(memtable, pass, draft)
                            .write(attemptReasons.contains(Reason.SCRUB), memtable.commitLogInterval());
                }
            }
            return publish(draft);
        }
    }

    private void log(Set<Reason> attemptReasons) {
        Heap heap = memtable.generation().store().heap();
        if (attemptReasons.contains(Reason.FULL_HEAP)) {
            LOG.warn(
                    "The heap in {} has {} free, so {} of {} move to SSTables",
                    heap.location(),
                    Sizes.format(heap.freeBytes()),
                    Sizes.format(memtable.getLiveDataSize()),
                    table());
        } else {
            LOG.info("Spilling {} of {}", Sizes.format(memtable.getLiveDataSize()), memtable);
        }
    }

    /** Switches the generation out unless that has happened already, and waits until its last write has ended. */
    private void switchOut(Set<Reason> attemptReasons) {
        ColumnFamilyStore cfs = memtable.cfs();
        synchronized (cfs.getTracker()) {
            boolean leaves = memtable.isMisplaced();
            if (!leaves && (attemptReasons.contains(Reason.FULL_HEAP) || attemptReasons.contains(Reason.REQUEST))) {
                table().keepSpilled(attemptReasons.contains(Reason.REQUEST));
            }
            if (!memtable.isSwitchedOut()) {
                memtable.switchToSuccessor(leaves);
            }
        }
        memtable.awaitHandOver();
    }

    /** @param salvaging true to log damage in the view log and go on; false to throw */
    private void flushViewUpdates(boolean salvaging) {
        try {
            memtable.views().sendAllAndAwaitSync();
        } catch (HeapDamagedException | FormatException e) {
            if (!salvaging) {
                throw e;
            }
            LOG.error("Updates of the views of {} are lost. Repair its views. {}", table(), Damage.describe(e));
        }
    }

    private List<SSTableReader> publish(SSTableDraft draft) {
        ColumnFamilyStore cfs = memtable.cfs();
        List<Descriptor> placed = new ArrayList<>();
        List<SSTableReader> opened = new ArrayList<>();
        try {
            // A TRUNCATE whose write of the ledger threw may still have changed the file. The next start would then
            // remove the generation as truncated, but keep these SSTables. So rewrite the ledger first.
            if (!draft.sstables().isEmpty() && table().ledger.isBehind()) {
                table().ledger.update(table());
            }
            StrictFiles.unchecked(() -> draft.publish(
                    () -> cfs.newSSTableDescriptor(draft.sstables().get(0).directory).id, sstable -> {
                        placed.add(sstable);
                        return sstable.directory;
                    }));
            for (Descriptor sstable : placed) {
                ownerOf(sstable)
                        .ifPresentOrElse(
                                owner -> opened.add(SSTableReader.open(owner, sstable, owner.metadata)),
                                () -> table().removal.abandon(SSTableFiles.nameOf(sstable)));
            }
            return opened;
        } catch (RuntimeException | Error e) {
            opened.forEach(sstable -> sstable.selfRef().release());
            placed.forEach(sstable -> table().removal.abandon(SSTableFiles.nameOf(sstable)));
            throw e;
        }
    }

    /**
     * Returns the SSTable's owner: the table, or the hidden table of an index. Empty if that index has been dropped
     * since the SSTable was written.
     */
    private Optional<ColumnFamilyStore> ownerOf(Descriptor sstable) {
        return Streams.stream(memtable.cfs().concatWithIndexes())
                .filter(part -> part.name.equals(sstable.cfname))
                .findAny();
    }

    /** Performs steps 4 and 5. Every action here is safe to repeat, because a retry runs the whole method again. */
    private void install(List<SSTableReader> sstables) {
        assert memtable.isSwitchedOut() : "a generation that takes writes must not be retired";
        ColumnFamilyStore cfs = memtable.cfs();
        List<SSTableReader> rows =
                List.copyOf(Collections2.filter(sstables, sstable -> sstable.descriptor.cfname.equals(cfs.name)));
        // Add the SSTables of legacy indexes first: a query finds index entries in the generation only while the
        // generation is in the tracker's view.
        for (SSTableReader sstable : sstables) {
            ownerOf(sstable.descriptor)
                    .filter(owner -> owner.isIndex()
                            && !owner.getLiveSSTables().contains(sstable)
                            && !sstable.isMarkedCompacted())
                    .ifPresent(hidden -> hidden.addSSTable(sstable));
        }
        memtable.generation().retire();
        if (table().memtables().contains(memtable)) {
            memtable.rowsMovedTo(rows);
            // With incremental_backups on, replaceFlushed() first links the SSTables into the backups folder, and fails
            // if a link exists. So delete any links that an earlier attempt made.
            for (SSTableReader sstable : job.failures() > 0 ? rows : List.<SSTableReader>of()) {
                Path backups = sstable.descriptor.directory.toPath().resolve(Directories.BACKUPS_SUBDIR);
                StrictFiles.unchecked(
                        () -> SSTableFiles.delete(List.of(backups), SSTableFiles.nameOf(sstable.descriptor)));
            }
            cfs.getTracker().replaceFlushed(memtable, rows);
            cfs.metric.bytesFlushed.inc(
                    rows.stream().mapToLong(SSTableReader::uncompressedLength).sum());
        }
        memtable.markRemoved();
        memtable.indexes().forget();
        CompactionManager.instance.submitBackground(cfs);
        cfs.readOrdering.awaitNewBarrier();
        memtable.generation().discard();
    }
}
