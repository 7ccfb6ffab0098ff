package io.cassandrapmem.node.table;

import static org.apache.cassandra.io.util.FileUtils.stringifyFileSize;

import com.google.common.collect.Collections2;
import com.google.common.collect.Streams;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Heap;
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
 *   <li>Switch the generation out, if it still takes writes, and see that the table's views have its last updates.
 *   <li>Write a draft, and publish its SSTables in the table's folders.
 *   <li>Retire the generation.
 *   <li>Put the SSTables in the generation's place in the table's view, and free the generation's space.
 * </ol>
 *
 * <p>A failure before step 4 leaves the rows in the heap and deletes the files. A crash between steps 3 and 4 leaves the rows in
 * both places, which reads merge. The {@link Spiller}'s lock guards the phase and the reasons.
 */
public final class SpillTask {
    private static final Logger LOG = LoggerFactory.getLogger(SpillTask.class);

    /** Where a spill stands with the {@link Spiller}. */
    enum Phase {
        /** It runs as soon as its table is not suspended. */
        DUE,
        QUEUED,
        RUNNING,
        /** An attempt has failed. */
        RESTING,
        ENDED
    }

    final HeapMemtable memtable;
    final Job job;
    final Set<Reason> reasons = EnumSet.noneOf(Reason.class);

    volatile Phase phase = Phase.DUE;
    volatile boolean cancelled;

    private volatile @Nullable ExportPass export;
    private @Nullable IllegalStateException failure;
    /** The SSTables of step 3, from the moment that they may be the rows' only copy. */
    private volatile @Nullable List<SSTableReader> published;

    SpillTask(HeapMemtable memtable, Job job) {
        this.memtable = memtable;
        this.job = job;
    }

    public long sizeBytes() {
        return memtable.getLiveDataSize();
    }

    /** About how many bytes it has yet to write. */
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

    boolean isBusy() {
        return phase != Phase.RESTING && phase != Phase.ENDED;
    }

    /** An attempt that follows a failure counts only once it is writing, since most fail again at their first step. */
    boolean isUnderWay() {
        return (phase == Phase.QUEUED || phase == Phase.RUNNING)
                && (job.problem().isEmpty() || export != null);
    }

    /** Notes a failed attempt. A request is withdrawn if the attempt has changed nothing, since the caller hears of the failure. */
    void rest() {
        phase = Phase.RESTING;
        failure = job.failure();
        if (!memtable.isSwitchedOut()) {
            reasons.removeAll(Set.of(Reason.REQUEST, Reason.SCRUB));
        }
    }

    boolean isStillWanted() {
        return memtable.isSwitchedOut()
                || (reasons.contains(Reason.MISPLACED) && memtable.isMisplaced())
                || (reasons.contains(Reason.FULL_HEAP)
                        && !memtable.home().room().isAmple());
    }

    IllegalStateException failure() {
        return failure == null ? job.failure() : new IllegalStateException(failure.getMessage());
    }

    void attempt(Set<Reason> why) {
        if (!memtable.generation().store().heap().takesWrites()) {
            throw new JobBlockedException(
                    "the heap takes no writes, and so cannot give up the rows. Restart the node.");
        }
        job.measureBy(this::remainingBytes);
        List<Index> queryable = IndexRebuild.queryable(table());
        try {
            List<SSTableReader> sstables = Objects.requireNonNullElseGet(published, () -> write(why));
            published = sstables;
            install(sstables);
        } finally {
            export = null;
            IndexRebuild.scheduleFailed(table(), queryable);
        }
    }

    private List<SSTableReader> write(Set<Reason> why) {
        PmemTable table = table();
        try (SSTableDraft draft = table.node.disks.draft(table, table.writableFolders(), sizeBytes())) {
            switchOut(why);
            settleViews(why.contains(Reason.SCRUB));
            if (!memtable.isClean()) {
                log(why);
                try (ExportPass pass = new ExportPass(memtable.generation(), () -> cancelled)) {
                    export = pass;
                    new TableExport(memtable, pass, draft)
                            .write(why.contains(Reason.SCRUB), memtable.commitLogInterval());
                }
            }
            return publish(draft);
        }
    }

    private void log(Set<Reason> why) {
        Heap heap = memtable.generation().store().heap();
        if (why.contains(Reason.FULL_HEAP)) {
            LOG.warn(
                    "The heap in {} has {} free, so {} of {} move to SSTables",
                    heap.location(),
                    stringifyFileSize(heap.freeBytes()),
                    stringifyFileSize(sizeBytes()),
                    table());
        } else {
            LOG.info("Spilling {} of {}", stringifyFileSize(sizeBytes()), memtable);
        }
    }

    /** Returns once no write to the generation is under way. */
    private void switchOut(Set<Reason> why) {
        ColumnFamilyStore cfs = memtable.cfs();
        synchronized (cfs.getTracker()) {
            boolean leaves = memtable.isMisplaced();
            if (!leaves && (why.contains(Reason.FULL_HEAP) || why.contains(Reason.REQUEST))) {
                table().keepSpilled();
            }
            if (!memtable.isSwitchedOut()) {
                memtable.switchToSuccessor(leaves);
            }
        }
        memtable.awaitHandOver();
    }

    private void settleViews(boolean salvaging) {
        try {
            memtable.views().settle();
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
            // A TRUNCATE that failed may have left its word in the ledger, which would end the generation and not
            // these.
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

    /** The table, or the hidden table of an index. Empty if that index has been dropped meanwhile. */
    private Optional<ColumnFamilyStore> ownerOf(Descriptor sstable) {
        return Streams.stream(memtable.cfs().concatWithIndexes())
                .filter(part -> part.name.equals(sstable.cfname))
                .findAny();
    }

    /** Each step may be repeated. */
    private void install(List<SSTableReader> sstables) {
        ColumnFamilyStore cfs = memtable.cfs();
        List<SSTableReader> rows =
                List.copyOf(Collections2.filter(sstables, sstable -> sstable.descriptor.cfname.equals(cfs.name)));
        // The entries of a legacy index come first, because a query looks for them in the generation only while that is
        // in view.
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
            // Under incremental_backups Cassandra links the SSTables first, and refuses links that an earlier attempt
            // has made.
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
