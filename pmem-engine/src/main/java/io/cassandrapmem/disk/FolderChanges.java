package io.cassandrapmem.disk;

import com.google.common.collect.Iterables;
import io.cassandrapmem.disk.LedgerText.Field;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;

/** What has been done to a table's folders while the node was stopped, judged by their {@link FolderMark} and its {@link FileLedger}. */
public final class FolderChanges {
    private static final int MOST_NAMES_SHOWN = 3;
    /** A ledger has each id within a second, unless it cannot be written. So an SSTable that it lacks was begun shortly before a crash. */
    private static final Duration LONGEST_UNRECORDED = Duration.ofMinutes(10);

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

    private FolderChanges(Kind kind, Path folder, String finding) {
        this.kind = kind;
        this.folder = folder;
        this.finding = finding;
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

    static FolderChanges between(LedgerText ledger, List<Path> folders) throws IOException {
        return new Survey(ledger, folders).judge();
    }

    /** The folders as they are. */
    private static final class Survey {
        private final LedgerText ledger;
        private final List<Path> folders;
        private final Path first;
        private final Map<Path, FolderMark> marks = new HashMap<>();
        /** The folder of each SSTable, by its name. */
        private final SortedMap<String, Path> sstables = new TreeMap<>();

        private final boolean hasManifest;

        Survey(LedgerText ledger, List<Path> folders) throws IOException {
            this.ledger = ledger;
            this.folders = folders;
            this.first = Iterables.find(folders, Files::isDirectory, folders.get(0));
            this.hasManifest = folders.stream().anyMatch(folder -> Files.exists(folder.resolve(FileLedger.MANIFEST)));
            for (Path folder : folders) {
                FolderMark.in(folder).ifPresent(mark -> marks.put(folder, mark));
                SSTableFiles.namesIn(folder).forEach(name -> sstables.put(name, folder));
            }
        }

        FolderChanges judge() throws IOException {
            if (isChosen(FolderMark.Choice.MERGE)) {
                return clear(Kind.MERGED);
            }
            if (isChosen(FolderMark.Choice.REPLACE)) {
                return folders.stream()
                        .filter(folder -> hasExpectedMark(folder) && sstables.containsValue(folder))
                        .findFirst()
                        .map(left -> new FolderChanges(
                                Kind.UNCLEAR,
                                left,
                                "still has SSTables, though it was replaced in another data directory"))
                        .orElse(clear(Kind.REPLACED));
            }
            if (ledger.isEmpty()) {
                // Format 1 has no ledger. It absorbs a backup's SSTables, and leaves their manifest.
                return hasManifest && !sstables.isEmpty() && manifestListsAll()
                        ? new FolderChanges(Kind.UNCLEAR, first, "holds a backup's manifest and SSTables")
                        : clear(Kind.NONE);
            }
            return folders.stream().anyMatch(this::hasExpectedMark) ? judgeAdded() : judgeUnmarked();
        }

        private FolderChanges judgeUnmarked() {
            if (areDeleted(folders)
                    || hasManifest
                    || sstables.keySet().stream().anyMatch(name -> !marks.isEmpty() || !isKnown(name))) {
                return clear(Kind.REPLACED);
            }
            String mark = marks.isEmpty() ? "has lost its file " : "has an old copy of the file ";
            return new FolderChanges(Kind.UNCLEAR, first, mark + FolderMark.FILE_NAME + ", and holds no backup");
        }

        private FolderChanges judgeAdded() throws IOException {
            List<String> added = new ArrayList<>();
            for (Map.Entry<String, Path> sstable : sstables.entrySet()) {
                if (!isKnown(sstable.getKey()) && !mayBeUnrecorded(sstable.getKey(), sstable.getValue())) {
                    added.add(sstable.getKey());
                }
            }
            if (hasManifest && ledger.one(Field.MANIFEST).isEmpty()) {
                added.add(FileLedger.MANIFEST);
            }
            if (added.isEmpty()) {
                return clear(Kind.NONE);
            }
            String names = String.join(", ", Iterables.limit(added, MOST_NAMES_SHOWN))
                    + (added.size() > MOST_NAMES_SHOWN ? ", ..." : "");
            return new FolderChanges(
                    Kind.UNCLEAR,
                    sstables.getOrDefault(added.get(0), first),
                    "holds files that this node did not put there (" + names + ")");
        }

        private FolderChanges clear(Kind kind) {
            return new FolderChanges(kind, first, "");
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
            return ledger.has(Field.DISCARDED, name)
                    || SSTableFiles.idOf(name)
                            .filter(id -> ledger.has(Field.OWN, id.toString()))
                            .isPresent();
        }

        /** Whether the node may have written an SSTable between the last update of the ledger and a crash. */
        private boolean mayBeUnrecorded(String name, Path folder) throws IOException {
            Optional<SSTableId> id = SSTableFiles.idOf(name);
            SSTableId newest = SSTableIdFactory.instance.fromString(
                    ledger.one(Field.NEWEST).orElse("0"));
            if (id.isEmpty()) {
                // Cassandra refuses or ignores such a name by itself.
                return true;
            }
            // No copy can set this time.
            FileTime placed =
                    (FileTime) Files.getAttribute(folder.resolve(name + SSTableFiles.DATA_SUFFIX), "unix:ctime");
            return ledger.one(Field.CLOSED).isEmpty()
                    && SSTableIdFactory.COMPARATOR.compare(id.get(), newest) > 0
                    && !SSTableIds.isFromBefore(id.get(), placed.toInstant().minus(LONGEST_UNRECORDED));
        }
    }
}
