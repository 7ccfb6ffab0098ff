package io.cassandrapmem.node.disk;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import io.cassandrapmem.node.disk.LedgerText.Field;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * What was done to a table's folders while the node was stopped, as determined from their {@link FolderMark}s and the
 * table's {@link FileLedger}. An instance does not change after it is created.
 */
public final class FolderChanges {
    private static final int MOST_NAMES_SHOWN = 3;

    /** The kind of change. */
    public enum Kind {
        NONE,
        /** The folders hold a backup, which replaces the table's rows. */
        REPLACED,
        /** An operator has asked for the added SSTables to be merged with the rows in the heap. */
        MERGED,
        /** Files were changed, and the operator's intent cannot be determined. */
        UNCLEAR
    }

    public final Kind kind;
    /** For {@link Kind#UNCLEAR}: the folder that the operator must make a choice for. */
    public final Path folder;
    /**
     * For {@link Kind#UNCLEAR}: what was found, worded to complete a sentence whose subject is the folder. Empty for
     * the other kinds.
     */
    public final String finding;

    /**
     * The SSTables in the folders that the ledger lists as discarded or orphaned. Each was either never deleted or has
     * been put back.
     */
    public final Set<String> leftovers;

    /** The discarded SSTables whose files were copied, linked or moved after the ledger was written. */
    public final Set<String> returned;

    private FolderChanges(Survey survey, Kind kind, Path folder, String finding) {
        assert (kind == Kind.UNCLEAR) == !finding.isEmpty() : "A finding must be given exactly for UNCLEAR";
        this.kind = kind;
        this.folder = folder;
        this.finding = finding;
        this.leftovers = Sets.filter(
                survey.sstables.keySet(),
                name -> survey.discarded.contains(name) || survey.ledger.has(Field.ORPHANED, name));
        this.returned = survey.returned;
    }

    /**
     * Renames the manifest that a restore has left in a table's folders, so that a later start does not mistake the
     * manifest for another restore.
     */
    public static void retireManifest(List<Path> folders) throws IOException {
        for (Path folder : folders) {
            Path manifest = folder.resolve(FileLedger.MANIFEST);
            if (Files.exists(manifest)) {
                Files.move(manifest, folder.resolve("restored-manifest.json"), StandardCopyOption.ATOMIC_MOVE);
            }
        }
    }

    /**
     * Returns whether all the table's folders are gone while a folder of its keyspace still exists. The backup tool
     * Medusa restores an empty table by deleting its folder. The check for the keyspace's folder distinguishes that
     * case from a disk that is not mounted.
     */
    public static boolean areDeleted(List<Path> folders) {
        return folders.stream().noneMatch(Files::exists)
                && folders.stream()
                        .anyMatch(
                                folder -> Files.isDirectory(folder.resolve("..").normalize()));
    }

    static FolderChanges between(Path file, LedgerText ledger, Set<String> discarded, List<Path> folders)
            throws IOException {
        return new Survey(file, ledger, discarded, folders).judge();
    }

    /** The current content of the table's folders. Not thread-safe: used only within one call of {@link #between}. */
    private static final class Survey {
        private final LedgerText ledger;
        private final List<Path> folders;
        private final Path firstFolder;
        private final Map<Path, FolderMark> marks = new HashMap<>();
        /** The folder of each SSTable, by its name. */
        private final SortedMap<String, Path> sstables = new TreeMap<>();

        private final Set<String> discarded;
        private final Set<String> returned = new HashSet<>();
        private final boolean hasManifest;

        Survey(Path file, LedgerText ledger, Set<String> allDiscarded, List<Path> folders) throws IOException {
            this.ledger = ledger;
            this.folders = folders;
            this.firstFolder = Iterables.find(folders, Files::isDirectory, folders.get(0));
            this.hasManifest = folders.stream().anyMatch(folder -> Files.exists(folder.resolve(FileLedger.MANIFEST)));
            for (Path folder : folders) {
                FolderMark.in(folder).ifPresent(mark -> marks.put(folder, mark));
                SSTableFiles.namesIn(folder).forEach(name -> sstables.put(name, folder));
            }
            this.discarded = ImmutableSet.copyOf(Sets.intersection(sstables.keySet(), allDiscarded));
            for (String name : discarded) {
                Path data = requireNonNull(sstables.get(name)).resolve(name + SSTableFiles.DATA_SUFFIX);
                if (changeTime(data).compareTo(changeTime(file)) > 0) {
                    returned.add(name);
                }
            }
        }

        FolderChanges judge() {
            if (isChosen(FolderMark.Choice.MERGE)) {
                return decided(Kind.MERGED);
            }
            if (isChosen(FolderMark.Choice.REPLACE)) {
                return folders.stream()
                        .filter(folder -> hasExpectedMark(folder) && sstables.containsValue(folder))
                        .findFirst()
                        .map(left ->
                                unclear(left, "still has SSTables, though it was replaced in another data directory"))
                        .orElse(decided(Kind.REPLACED));
            }
            if (ledger.isEmpty()) {
                // A node that last ran with heap format 1 has no ledger. Such a node absorbs a backup's SSTables and
                // leaves the manifest behind, so a manifest suggests a new restore only if it lists all the SSTables.
                return hasManifest && !sstables.isEmpty() && manifestListsAll()
                        ? unclear(firstFolder, "holds a backup's manifest and SSTables")
                        : decided(Kind.NONE);
            }
            return folders.stream().anyMatch(this::hasExpectedMark) ? judgeAdded() : judgeUnmarked();
        }

        /** Returns the file's ctime. Unlike the modification time, a copy, link or move cannot preserve the ctime. */
        private static FileTime changeTime(Path file) throws IOException {
            return (FileTime) Files.getAttribute(file, "unix:ctime");
        }

        /** Decides the case in which no folder has the mark that the ledger expects. */
        private FolderChanges judgeUnmarked() {
            if (areDeleted(folders)
                    || hasManifest
                    || sstables.keySet().stream().anyMatch(name -> !marks.isEmpty() || !isKnown(name))) {
                return decided(Kind.REPLACED);
            }
            String mark = marks.isEmpty() ? "has lost its file " : "has an old copy of the file ";
            return unclear(firstFolder, mark + FolderMark.FILE_NAME + ", and holds no backup");
        }

        /** Decides the case in which a folder has the expected mark, by looking for files that the ledger lacks. */
        private FolderChanges judgeAdded() {
            // Skip names without a valid SSTable id: Cassandra itself refuses or ignores such files.
            List<String> added = sstables.keySet().stream()
                    .filter(name -> SSTableFiles.idOf(name).isPresent() && !isKnown(name))
                    .collect(Collectors.toCollection(ArrayList::new));
            if (hasManifest && ledger.first(Field.MANIFEST).isEmpty()) {
                added.add(FileLedger.MANIFEST);
            }
            if (added.isEmpty()) {
                return decided(Kind.NONE);
            }
            String names = String.join(", ", Iterables.limit(added, MOST_NAMES_SHOWN))
                    + (added.size() > MOST_NAMES_SHOWN ? ", ..." : "");
            return unclear(
                    sstables.getOrDefault(added.get(0), firstFolder),
                    "holds files that this node has no record of putting there (" + names + ")");
        }

        private FolderChanges decided(Kind kind) {
            return new FolderChanges(this, kind, firstFolder, "");
        }

        private FolderChanges unclear(Path folder, String finding) {
            return new FolderChanges(this, Kind.UNCLEAR, folder, finding);
        }

        private boolean isChosen(FolderMark.Choice choice) {
            return marks.values().stream().anyMatch(mark -> mark.is(choice));
        }

        private boolean hasExpectedMark(Path folder) {
            FolderMark mark = marks.get(folder);
            return mark != null
                    && ledger.first(Field.MARK).filter(mark::matches).isPresent();
        }

        private boolean manifestListsAll() {
            String manifests = folders.stream()
                    .flatMap(folder -> DurableFile.read(folder.resolve(FileLedger.MANIFEST)).stream())
                    .reduce("", String::concat);
            return sstables.keySet().stream().allMatch(name -> manifests.contains(name + SSTableFiles.DATA_SUFFIX));
        }

        /** Returns whether the ledger accounts for an SSTable: as the table's own, or as discarded and not put back. */
        private boolean isKnown(String name) {
            return discarded.contains(name)
                    ? !returned.contains(name)
                    : SSTableFiles.idOf(name)
                            .filter(id -> ledger.has(Field.OWN, id.toString()))
                            .isPresent();
        }
    }
}
