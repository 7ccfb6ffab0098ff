package io.cassandrapmem.node.operations;

import io.cassandrapmem.node.disk.ExportPass;
import io.cassandrapmem.node.disk.OrphanSnapshot;
import io.cassandrapmem.node.disk.SSTableDraft;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.TableExport;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.db.commitlog.IntervalSet;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.service.snapshot.TableSnapshot;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One snapshot of a table that is in a heap. Cassandra links the SSTables and writes the manifest, and this class
 * writes the generations as further SSTables in the same folders. When {@link #take} returns a snapshot, the snapshot
 * is complete and durable. A failed snapshot is deleted, unless its folders existed before.
 *
 * <p>Not thread-safe: the thread that requests the snapshot uses an instance once.
 */
final class HeapSnapshot {
    private static final Logger LOG = LoggerFactory.getLogger(HeapSnapshot.class);

    private final PmemTable table;
    private final String tag;
    private final Job job;

    HeapSnapshot(PmemTable table, String tag) {
        this.table = table;
        this.tag = tag;
        this.job = table.node.jobs.create(Job.Kind.EXPORT, table);
    }

    /**
     * Takes the snapshot.
     *
     * @param cassandraSnapshot Cassandra's part of the snapshot, which calls its argument to have the generations
     *     written
     * @return null if the snapshot failed during a DROP, which must continue regardless
     * @throws IllegalStateException if the snapshot failed at any other time
     */
    @Nullable
    TableSnapshot take(Instant creationTime, Function<Supplier<List<Descriptor>>, TableSnapshot> cassandraSnapshot) {
        AtomicReference<TableSnapshot> taken = new AtomicReference<>();
        boolean isNew = folders().stream().noneMatch(Files::exists);
        try {
            job.runOnce(() -> taken.set(write(cassandraSnapshot)));
            return taken.get();
        } catch (IllegalStateException e) {
            if (isNew) {
                table.node.disks.failedSnapshots.delete(table, folders());
            }
            if (!table.removal.isDropping()) {
                table.node.jobs.runNowOrLater(table, () -> clearSnapshotsOfSameCommand(creationTime));
                throw e;
            }
            LOG.warn(
                    "The rows of the dropped table {} stay where they are until their snapshot can be written.", table);
            table.removal.keepForSnapshot();
            return null;
        }
    }

    private TableSnapshot write(Function<Supplier<List<Descriptor>>, TableSnapshot> cassandraSnapshot) {
        try (HeapCapture capture = HeapCapture.of(table)) {
            List<HeapMemtable> memtables = capture.memtables();
            table.node.disks.requireRoom(table.writableFolders(), table.rawBytes());
            TableSnapshot snapshot = cassandraSnapshot.apply(() -> memtables.stream()
                    .flatMap(memtable -> export(memtable).stream())
                    .collect(Collectors.toList()));
            StrictFiles.unchecked(() -> {
                requireCompleteSchemaFile();
                OrphanSnapshot.secure(folders());
            });
            // Update the ledger, so that the node recognises the snapshot's SSTables if they are ever copied into the
            // table's folder.
            table.ledger.update(table);
            return snapshot;
        }
    }

    /**
     * Writes a generation into the snapshot. Damage fails an ordinary snapshot, which would otherwise silently lack
     * rows. Damage must not prevent a TRUNCATE, restore or DROP, so their snapshots keep the rows that are still
     * readable.
     */
    private List<Descriptor> export(HeapMemtable memtable) {
        try {
            return export(memtable, false);
        } catch (RuntimeException e) {
            if (Damage.findIn(e).isEmpty() || !table.removal.isUnderWay()) {
                throw e;
            }
            LOG.warn("The snapshot {} of {} will lack what is damaged.", tag, table);
            return export(memtable, true);
        }
    }

    /** @param salvage whether to skip damaged data instead of failing */
    private List<Descriptor> export(HeapMemtable memtable, boolean salvage) {
        List<Descriptor> exported = new ArrayList<>();
        try (SSTableDraft draft = table.node.disks.draft(
                        table, table.writableFolders(), memtable.generation().rawBytes());
                ExportPass export = new ExportPass(memtable.generation(), () -> false)) {
            job.setRemainingBytesSource(export::remainingBytes);
            new TableExport(memtable, export, draft).write(salvage, IntervalSet.empty());
            StrictFiles.unchecked(() -> exported.addAll(draft.publish(
                    table.ledger.ids::nextForSnapshot, sstable -> Directories.getSnapshotDirectory(sstable, tag))));
        }
        return exported;
    }

    /**
     * Throws if {@code schema.cql} is missing or cut short. Cassandra writes that file through a stream that hides I/O
     * errors.
     */
    private void requireCompleteSchemaFile() throws IOException {
        for (Path folder : folders()) {
            Path file = folder.resolve("schema.cql");
            if (Files.exists(file) && Files.readString(file).strip().endsWith(";")) {
                return;
            }
        }
        throw new IOException("Cannot write all of schema.cql");
    }

    /**
     * Clears the snapshots that the failed command has already taken of other tables, so that the operator can use the
     * tag again. Snapshots of one command have the same tag and creation time.
     */
    private void clearSnapshotsOfSameCommand(Instant creationTime) {
        for (PmemTable other : table.node.all()) {
            if (other.isOpen() && other.cfs().snapshotExists(tag)) {
                TableSnapshot snapshot = other.cfs().listSnapshots().get(tag);
                if (snapshot != null
                        && snapshot.getCreatedAt() != null
                        && snapshot.getCreatedAt().toEpochMilli() == creationTime.toEpochMilli()) {
                    other.cfs().clearSnapshot(tag);
                }
            }
        }
    }

    private List<Path> folders() {
        return OrphanSnapshot.foldersOf(table, tag);
    }
}
