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
 * One snapshot of a table in a heap. Cassandra links the SSTables and writes the manifest; this writes the generations beside
 * them. The snapshot is whole and durable on return, and one that fails is deleted.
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

    /** Returns null if it has failed during a DROP, which must go on. */
    @Nullable
    TableSnapshot take(Instant creationTime, Function<Supplier<List<Descriptor>>, TableSnapshot> cassandra) {
        AtomicReference<TableSnapshot> taken = new AtomicReference<>();
        boolean isNew = folders().stream().noneMatch(Files::exists);
        try {
            job.runOnce(() -> taken.set(write(cassandra)));
            return taken.get();
        } catch (IllegalStateException e) {
            if (isNew) {
                table.node.disks.failedSnapshots.delete(table, folders());
            }
            if (!table.removal.isDropping()) {
                table.node.jobs.runNowOrLater(table, () -> clearOthers(creationTime));
                throw e;
            }
            LOG.warn(
                    "The rows of the dropped table {} stay where they are until their snapshot can be written.", table);
            table.removal.keepForSnapshot();
            return null;
        }
    }

    private TableSnapshot write(Function<Supplier<List<Descriptor>>, TableSnapshot> cassandra) {
        try (HeapCapture capture = HeapCapture.of(table)) {
            List<HeapMemtable> memtables = capture.memtables();
            table.node.disks.requireRoom(table.writableFolders(), table.usedBytes());
            TableSnapshot snapshot = cassandra.apply(() -> memtables.stream()
                    .flatMap(memtable -> export(memtable).stream())
                    .collect(Collectors.toList()));
            StrictFiles.unchecked(() -> {
                requireWholeSchema();
                OrphanSnapshot.secure(folders());
            });
            // From now on, the node knows the snapshot's SSTables if it ever finds them in the table's folder.
            table.ledger.update(table);
            return snapshot;
        }
    }

    /** Damage fails an ordinary snapshot, which would silently lack rows. It must not keep a table from being emptied. */
    private List<Descriptor> export(HeapMemtable memtable) {
        try {
            return export(memtable, false);
        } catch (RuntimeException e) {
            if (Damage.behind(e).isEmpty() || !table.removal.isUnderWay()) {
                throw e;
            }
            LOG.warn("The snapshot {} of {} will lack what is damaged.", tag, table);
            return export(memtable, true);
        }
    }

    private List<Descriptor> export(HeapMemtable memtable, boolean salvage) {
        List<Descriptor> exported = new ArrayList<>();
        try (SSTableDraft draft = table.node.disks.draft(table, table.writableFolders(), memtable.getLiveDataSize());
                ExportPass export = new ExportPass(memtable.generation(), () -> false)) {
            job.measureBy(export::remainingBytes);
            new TableExport(memtable, export, draft).write(salvage, IntervalSet.empty());
            StrictFiles.unchecked(() -> exported.addAll(draft.publish(
                    table.ledger.ids::nextForSnapshot, sstable -> Directories.getSnapshotDirectory(sstable, tag))));
        }
        return exported;
    }

    /** Cassandra writes the file through a stream that hides its errors. */
    private void requireWholeSchema() throws IOException {
        for (Path folder : folders()) {
            Path file = folder.resolve("schema.cql");
            if (Files.exists(file) && Files.readString(file).strip().endsWith(";")) {
                return;
            }
        }
        throw new IOException("Cannot write all of schema.cql");
    }

    /** Clears what the same command has already saved of other tables, so that the operator can use the tag again. */
    private void clearOthers(Instant creationTime) {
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
