package io.cassandrapmem.node.operations;

import com.google.common.base.Throwables;
import com.google.common.collect.Iterables;
import com.google.common.io.Closer;
import io.cassandrapmem.node.disk.OrphanSnapshot;
import io.cassandrapmem.node.disk.SSTableDraft;
import io.cassandrapmem.node.disk.SSTableFiles;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.tier.Tiering;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.io.FSError;
import org.apache.cassandra.io.sstable.Component;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.IVerifier;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.service.snapshot.SnapshotManifest;
import org.apache.cassandra.utils.OutputHandler;

/**
 * Replaces the rows of a table on a running node with the rows of a snapshot. The snapshot is verified first, and is
 * never modified. The table is then truncated on this node only, with its current rows saved as another snapshot, and
 * the snapshot's SSTables are imported. The table's views are restored with it.
 *
 * <p>Immutable. The restore runs on the calling thread.
 */
public final class TableRestore {
    private static final DateTimeFormatter TAG = DateTimeFormatter.ofPattern(
                    "'before-restore-'yyyyMMdd'T'HHmmss.SSS", Locale.ROOT)
            .withZone(ZoneOffset.UTC);

    private final PmemTable table;
    private final Tiering tiering;
    private final String snapshot;

    /** @param snapshot a tag, or the full path of a folder with SSTables */
    public TableRestore(PmemTable table, Tiering tiering, String snapshot) {
        this.tiering = tiering;
        this.table = table;
        this.snapshot = snapshot;
    }

    /** Returns a new tag for the snapshot that saves the rows which a restore replaces. */
    public static String newTag() {
        return TAG.format(Instant.now());
    }

    /**
     * Restores the table, and returns the tag of the snapshot that has the table's former rows.
     *
     * @throws IllegalStateException if the restore fails; the message gives the reason
     */
    public String run() {
        String tag = newTag();
        table.node.jobs.create(Job.Kind.RESTORE, table).runOnce(() -> StrictFiles.unchecked(() -> restore(tag)));
        return tag;
    }

    private void restore(String tag) throws IOException {
        ColumnFamilyStore base = table.cfs();
        if (base.metadata().isView()) {
            throw new IllegalStateException("it is a view. Restore its base table, which restores the view too.");
        }
        try (Closer drafts = Closer.create()) {
            Map<ColumnFamilyStore, Set<String>> staged = new LinkedHashMap<>();
            for (ColumnFamilyStore cfs : Iterables.concat(List.of(base), base.viewManager.allViewsCfs())) {
                staged.put(cfs, stage(table.node.find(cfs).orElseThrow(), drafts));
            }
            new Truncation(table, tiering)
                    .run(
                            true,
                            (flush, commit) -> base.truncateBlocking(true, flush, truncatedAtMillis -> {
                                Instant now = Instant.now();
                                staged.keySet().forEach(cfs -> cfs.snapshotWithoutMemtable(tag, now));
                                commit.accept(truncatedAtMillis);
                            }));
            staged.forEach((cfs, folders) -> {
                if (!folders.isEmpty()
                        && !cfs.importNewSSTables(folders, true, true, false, false, true, false, false)
                                .isEmpty()) {
                    throw new IllegalStateException("Cassandra could not import the SSTables of " + cfs.metadata()
                            + ", and its log says why. The table lacks rows until you restore it again; its former rows are in the snapshot "
                            + tag + ".");
                }
            });
            table.recall();
        }
    }

    /**
     * Links or copies the snapshot's SSTables of one table into drafts, and verifies them. Returns the drafts' folders.
     */
    private Set<String> stage(PmemTable owner, Closer drafts) throws IOException {
        Set<String> staged = new HashSet<>();
        for (Path source : sourcesOf(owner)) {
            List<Path> files = new ArrayList<>();
            for (String name : SSTableFiles.namesIn(source)) {
                files.addAll(SSTableFiles.filesOf(source, name));
            }
            Optional<Path> enclosingFolder =
                    owner.folders().stream().filter(source::startsWith).findAny();
            SSTableDraft draft = enclosingFolder.isPresent()
                    ? table.node.disks.draft(owner, List.of(enclosingFolder.get()), 0)
                    : table.node.disks.draft(
                            owner,
                            owner.writableFolders(),
                            files.stream()
                                    .mapToLong(file -> file.toFile().length())
                                    .sum());
            drafts.register(draft::close);
            Path folder = draft.folder();
            for (Path file : files) {
                // TOC.txt is always copied. Cassandra appends to that list of components, and through a hard link would
                // modify the snapshot.
                if (enclosingFolder.isPresent() && !file.toString().endsWith("-TOC.txt")) {
                    Files.createLink(folder.resolve(file.getFileName()), file);
                } else {
                    StrictFiles.sync(Files.copy(file, folder.resolve(file.getFileName())));
                }
            }
            verify(owner.cfs(), folder, source);
            staged.add(folder.toString());
        }
        return staged;
    }

    private List<Path> sourcesOf(PmemTable owner) throws IOException {
        boolean isPath = snapshot.startsWith("/");
        if (isPath && !owner.equals(table)) {
            throw new IllegalStateException(
                    "its view " + owner + " needs a snapshot too. Give a tag that both have, or drop the view first.");
        }
        List<Path> sources = (isPath ? List.of(Path.of(snapshot)) : OrphanSnapshot.foldersOf(owner, snapshot))
                .stream().filter(Files::isDirectory).collect(Collectors.toList());
        if (sources.isEmpty()) {
            throw new IllegalStateException(
                    isPath
                            ? "the node finds no folder " + snapshot + "."
                            : owner + " has no snapshot '" + snapshot
                                    + "'. `nodetool listsnapshots` shows those that it has.");
        }
        // A snapshot without a manifest is incomplete. A folder that is not a snapshot, such as an export, needs no
        // manifest, but must contain SSTables.
        boolean hasManifest = sources.stream().anyMatch(source -> Files.exists(source.resolve("manifest.json")));
        Path first = sources.get(0);
        boolean isSnapshot = first.resolve("..").normalize().endsWith(Directories.SNAPSHOT_SUBDIR);
        if (!hasManifest && (isSnapshot || SSTableFiles.namesIn(first).isEmpty())) {
            throw new IllegalStateException(first + " is no whole snapshot of a table: it has no manifest.json."
                    + " If the snapshot has a folder in each data directory, give its tag, or copy them all into one.");
        }
        if (hasManifest) {
            requireListedFiles(sources);
        }
        return sources;
    }

    private static void requireListedFiles(List<Path> sources) throws IOException {
        Path manifest = sources.stream()
                .map(source -> source.resolve("manifest.json"))
                .filter(Files::exists)
                .findFirst()
                .orElseThrow();
        for (String file :
                SnapshotManifest.deserializeFromJsonFile(new File(manifest)).getFiles()) {
            // The files of legacy indexes, whose paths start with a dot, are not needed: these indexes are rebuilt.
            if (!file.startsWith(".") && sources.stream().noneMatch(source -> Files.exists(source.resolve(file)))) {
                throw new IllegalStateException(manifest + " lists " + file + ", which is missing.");
            }
        }
    }

    private static void verify(ColumnFamilyStore cfs, Path folder, Path source) throws IOException {
        Map<Descriptor, Set<Component>> sstables = cfs.getDirectories()
                .sstableLister(new File(folder), Directories.OnTxnErr.IGNORE)
                .list(true);
        // The import would silently skip any data file that Cassandra's lister does not recognise.
        if (sstables.size() != SSTableFiles.namesIn(folder).size()) {
            throw new IllegalStateException(
                    source + " has data files whose names Cassandra does not know, and nothing has changed.");
        }
        sstables.forEach((descriptor, components) -> {
            try {
                SSTableReader sstable = SSTableReader.open(cfs, descriptor, components, cfs.metadata);
                try (IVerifier verifier = sstable.getVerifier(
                        cfs,
                        new OutputHandler.LogOutput(),
                        false,
                        IVerifier.options().mutateRepairStatus(false).build())) {
                    verifier.verify();
                } finally {
                    sstable.selfRef().release();
                }
            } catch (RuntimeException | FSError e) {
                throw new IllegalStateException(
                        source.resolve(descriptor.baseFile().name())
                                + " is damaged, or not of this table, and nothing has changed: "
                                + Throwables.getRootCause(e).getMessage(),
                        e);
            }
        });
    }
}
