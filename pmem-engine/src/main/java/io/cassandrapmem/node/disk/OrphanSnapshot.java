package io.cassandrapmem.node.disk;

import com.google.common.base.Throwables;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.storage.store.Generation;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.service.snapshot.SnapshotManifest;
import org.apache.cassandra.utils.FBUtilities;

/**
 * Writes generations that belong to no open table as a snapshot in their table's folders, where nodetool lists and
 * clears the snapshot like any other. The snapshot's schema is the schema stored with the rows. The manifest is written
 * last, and a snapshot that fails is deleted. This class has no mutable state.
 */
public final class OrphanSnapshot {
    private final DiskBudget disks;
    private final FileLedger.Owner table;
    private final SSTableIds ids;

    public OrphanSnapshot(DiskBudget disks, FileLedger.Owner table, SSTableIds ids) {
        this.disks = disks;
        this.table = table;
        this.ids = ids;
    }

    /**
     * Writes the snapshot and makes it durable. Data that damage has made unreadable is logged and left out.
     *
     * @param sstables the names of SSTables in the table's folders to hard-link into the snapshot as well
     * @return the snapshot's tag: {@code tag}, with a number appended if a snapshot with that tag already exists
     */
    public String write(Job job, String tag, List<Generation> generations, Set<String> sstables) {
        String freeTag = tag;
        for (int number = 2; foldersOf(table, freeTag).stream().anyMatch(Files::exists); number++) {
            freeTag = tag + "-" + number;
        }
        List<Path> snapshot = foldersOf(table, freeTag);
        disks.failedSnapshots.finishDeleting(snapshot);
        try {
            List<String> dataFiles = new ArrayList<>();
            for (Generation generation : generations) {
                dataFiles.addAll(export(job, generation, freeTag));
            }
            dataFiles.addAll(link(sstables, freeTag));
            writeSchemaAndManifest(snapshot, dataFiles, generations);
            return freeTag;
        } catch (IOException | RuntimeException | Error e) {
            disks.failedSnapshots.delete(table, snapshot);
            Throwables.throwIfUnchecked(e);
            throw new UncheckedIOException((IOException) e);
        }
    }

    private List<String> export(Job job, Generation generation, String tag) throws IOException {
        try (SSTableDraft draft = disks.draft(table, table.folders(), generation.rawBytes());
                ExportPass export = new ExportPass(generation, () -> false)) {
            job.setRemainingBytesSource(export::remainingBytes);
            draft.write(
                    "",
                    export.salvage(),
                    key -> null,
                    export.plainWriters(ids::nextForSnapshot, export.partitionCount));
            return Lists.transform(
                    draft.publish(ids::nextForSnapshot, sstable -> Directories.getSnapshotDirectory(sstable, tag)),
                    sstable -> SSTableFiles.nameOf(sstable) + SSTableFiles.DATA_SUFFIX);
        }
    }

    private List<String> link(Set<String> sstables, String tag) throws IOException {
        List<String> dataFiles = new ArrayList<>();
        for (Path folder : table.folders()) {
            for (String name : Iterables.filter(SSTableFiles.namesIn(folder), sstables::contains)) {
                Path snapshot = Files.createDirectories(folderOf(folder, tag));
                for (Path file : SSTableFiles.filesOf(folder, name)) {
                    Files.createLink(snapshot.resolve(file.getFileName()), file);
                }
                dataFiles.add(name + SSTableFiles.DATA_SUFFIX);
            }
        }
        return dataFiles;
    }

    private static void writeSchemaAndManifest(
            List<Path> snapshot, List<String> dataFiles, List<Generation> generations) throws IOException {
        Path home = snapshot.stream().filter(Files::exists).findFirst().orElse(snapshot.get(0));
        Files.createDirectories(home);
        generations.stream()
                .max(Comparator.comparingLong(Generation::number))
                .ifPresent(newest -> DurableFile.replace(
                        home.resolve("schema.cql"), newest.description().cql()));
        new SnapshotManifest(dataFiles, null, FBUtilities.now(), false)
                .serializeToJsonFile(new File(home.resolve(FileLedger.MANIFEST)));
        secure(snapshot);
    }

    /**
     * Makes a snapshot durable, given its folders. Cassandra does not sync a snapshot, and the caller may be about to
     * delete the only other copy of the rows.
     */
    public static void secure(Collection<Path> snapshot) throws IOException {
        for (Path folder : snapshot) {
            for (Path entry : StrictFiles.list(folder)) {
                if (Files.isDirectory(entry) || entry.endsWith(FileLedger.MANIFEST) || entry.endsWith("schema.cql")) {
                    StrictFiles.sync(entry);
                }
            }
            // Sync the snapshot's folder, the "snapshots" folder above it, and the table's folder above that.
            for (Path made : List.of(folder, folder.resolve(".."), folder.resolve("../.."))) {
                if (Files.exists(made)) {
                    StrictFiles.sync(made);
                }
            }
        }
    }

    /** The folders that a snapshot of a table may have, one in each data directory. */
    public static List<Path> foldersOf(FileLedger.Owner table, String tag) {
        return Lists.transform(table.folders(), folder -> folderOf(folder, tag));
    }

    private static Path folderOf(Path tableFolder, String tag) {
        return tableFolder.resolve(Directories.SNAPSHOT_SUBDIR).resolve(tag);
    }
}
