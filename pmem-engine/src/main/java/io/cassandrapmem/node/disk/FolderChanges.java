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

/** What has been done to a table's folders while the node was stopped, judged by their {@link FolderMark} and its {@link FileLedger}. */
public final class FolderChanges {
    private static final int MOST_NAMES_SHOWN = 3;

    /** The verdict. */
    public enum Kind {
        NONE,
        /** The folders hold a backup, which is to be the table. */
        REPLACED,
        /** An operator wants the files that were added to join the rows in the heap. */
        MERGED,
        /** Files were changed, and nothing says what the operator meant by it. */
        UNCLEAR
    }

    public final Kind kind;
    /** For {@link Kind#UNCLEAR}: the folder to ask about. */
    public final Path folder;
    /** For {@link Kind#UNCLEAR}: what was found, as the end of a sentence that begins with the folder. */
    public final String finding;

    /** The SSTables that have left the table and are still in its folders, or are there again. */
    public final Set<String> leftovers;

    /** The discarded SSTables whose files were copied, linked or moved after the ledger was written. */
    public final Set<String> returned;

    private FolderChanges(Survey survey, Kind kind, Path folder, String finding) {
        this.kind = kind;
        this.folder = folder;
        this.finding = finding;
        this.leftovers = Sets.filter(
                survey.sstables.keySet(),
                name -> survey.discarded.contains(name) || survey.ledger.has(Field.ORPHANED, name));
        this.returned = survey.returned;
    }

    /** Renames the manifest that a restore has left in a table's folders, so that no later start takes it for another restore. */
    public static void retireManifest(List<Path> folders) throws IOException {
        for (Path folder : folders) {
            Path manifest = folder.resolve(FileLedger.MANIFEST);
            if (Files.exists(manifest)) {
                Files.move(manifest, folder.resolve("restored-manifest.json"), StandardCopyOption.ATOMIC_MOVE);
            }
        }
    }

    /** Medusa restores an empty table by deleting its folder. A disk that is not mounted lacks the keyspace's folder too. */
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

    /** The folders as they are. */
    private static final class Survey {
        private final LedgerText ledger;
        private final List<Path> folders;
        private final Path first;
        private final Map<Path, FolderMark> marks = new HashMap<>();
        /** The folder of each SSTable, by its name. */
        private final SortedMap<String, Path> sstables = new TreeMap<>();

        private final Set<String> discarded;
        private final Set<String> returned = new HashSet<>();
        private final boolean hasManifest;

        Survey(Path file, LedgerText ledger, Set<String> allDiscarded, List<Path> folders) throws IOException {
            this.ledger = ledger;
            this.folders = folders;
            this.first = Iterables.find(folders, Files::isDirectory, folders.get(0));
            this.hasManifest = folders.stream().anyMatch(folder -> Files.exists(folder.resolve(FileLedger.MANIFEST)));
            for (Path folder : folders) {
                FolderMark.in(folder).ifPresent(mark -> marks.put(folder, mark));
                SSTableFiles.namesIn(folder).forEach(name -> sstables.put(name, folder));
            }
            this.discarded = ImmutableSet.copyOf(Sets.intersection(sstables.keySet(), allDiscarded));
            for (String name : discarded) {
                Path data = requireNonNull(sstables.get(name)).resolve(name + SSTableFiles.DATA_SUFFIX);
                if (placed(data).compareTo(placed(file)) > 0) {
                    returned.add(name);
                }
            }
        }

        FolderChanges judge() {
            if (isChosen(FolderMark.Choice.MERGE)) {
                return clear(Kind.MERGED);
            }
            if (isChosen(FolderMark.Choice.REPLACE)) {
                return folders.stream()
                        .filter(folder -> hasExpectedMark(folder) && sstables.containsValue(folder))
                        .findFirst()
                        .map(left ->
                                unclear(left, "still has SSTables, though it was replaced in another data directory"))
                        .orElse(clear(Kind.REPLACED));
            }
            if (ledger.isEmpty()) {
                // Format 1 has no ledger. It absorbs a backup's SSTables, and leaves their manifest.
                return hasManifest && !sstables.isEmpty() && manifestListsAll()
                        ? unclear(first, "holds a backup's manifest and SSTables")
                        : clear(Kind.NONE);
            }
            return folders.stream().anyMatch(this::hasExpectedMark) ? judgeAdded() : judgeUnmarked();
        }

        /** No copy can set this time. */
        private static FileTime placed(Path file) throws IOException {
            return (FileTime) Files.getAttribute(file, "unix:ctime");
        }

        private FolderChanges judgeUnmarked() {
            if (areDeleted(folders)
                    || hasManifest
                    || sstables.keySet().stream().anyMatch(name -> !marks.isEmpty() || !isKnown(name))) {
                return clear(Kind.REPLACED);
            }
            String mark = marks.isEmpty() ? "has lost its file " : "has an old copy of the file ";
            return unclear(first, mark + FolderMark.FILE_NAME + ", and holds no backup");
        }

        private FolderChanges judgeAdded() {
            // Cassandra itself refuses or ignores a name without an id.
            List<String> added = sstables.keySet().stream()
                    .filter(name -> SSTableFiles.idOf(name).isPresent() && !isKnown(name))
                    .collect(Collectors.toCollection(ArrayList::new));
            if (hasManifest && ledger.one(Field.MANIFEST).isEmpty()) {
                added.add(FileLedger.MANIFEST);
            }
            if (added.isEmpty()) {
                return clear(Kind.NONE);
            }
            String names = String.join(", ", Iterables.limit(added, MOST_NAMES_SHOWN))
                    + (added.size() > MOST_NAMES_SHOWN ? ", ..." : "");
            return unclear(
                    sstables.getOrDefault(added.get(0), first),
                    "holds files that this node has no record of putting there (" + names + ")");
        }

        private FolderChanges clear(Kind kind) {
            return new FolderChanges(this, kind, first, "");
        }

        private FolderChanges unclear(Path folder, String finding) {
            return new FolderChanges(this, Kind.UNCLEAR, folder, finding);
        }

        private boolean isChosen(FolderMark.Choice choice) {
            return marks.values().stream().anyMatch(mark -> mark.is(choice));
        }

        private boolean hasExpectedMark(Path folder) {
            FolderMark mark = marks.get(folder);
            return mark != null && ledger.one(Field.MARK).filter(mark::matches).isPresent();
        }

        private boolean manifestListsAll() {
            String manifests = folders.stream()
                    .flatMap(folder -> DurableFile.read(folder.resolve(FileLedger.MANIFEST)).stream())
                    .reduce("", String::concat);
            return sstables.keySet().stream().allMatch(name -> manifests.contains(name + SSTableFiles.DATA_SUFFIX));
        }

        private boolean isKnown(String name) {
            return discarded.contains(name)
                    ? !returned.contains(name)
                    : SSTableFiles.idOf(name)
                            .filter(id -> ledger.has(Field.OWN, id.toString()))
                            .isPresent();
        }
    }
}
