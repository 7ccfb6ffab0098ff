package io.cassandrapmem.node.disk;

import com.google.common.collect.Sets;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.node.disk.LedgerText.Field;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.storage.store.Generation;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A node's durable record of which SSTables belong to a table in a heap, in the file {@code <table id>.files}. It serves twice:
 *
 * <ul>
 *   <li>One write of it {@linkplain #discard discards} SSTables and generations together, however long their deletion takes.
 *   <li>At a start it tells the table's own SSTables from those that a restore has brought; see {@link FolderChanges}.
 * </ul>
 *
 * <p>Each id is {@linkplain #nextId recorded} before its SSTable has a file, so even after a crash an SSTable that the ledger
 * does not know came from elsewhere. This object's monitor guards its state.
 */
public final class FileLedger {
    public static final String SUFFIX = ".files";

    static final String MANIFEST = "manifest.json";

    private static final Logger LOG = LoggerFactory.getLogger(FileLedger.class);

    public final SSTableIds ids = new SSTableIds();

    private final Path file;
    private final String mark = UUID.randomUUID().toString();
    private final Set<String> discarded;
    private final Set<String> orphaned;
    private final Set<String> truncated;
    private final Set<String> ofViews;
    /** The folders that have this run's mark. */
    private final Set<Path> marked = new HashSet<>();

    private volatile LedgerText stored;
    /** Whether the file may differ from {@link #stored}, or {@link #stored} from the sets. */
    private volatile boolean behind;

    /** The table that a ledger is of, as it is now. */
    public interface Owner extends Job.Subject {
        /** One in each data directory. */
        List<Path> folders();

        /** The table as it is now, whichever table takes its id later. */
        default Owner frozen() {
            return of(heapName(), tableName(), folders());
        }

        static Owner of(String heapName, String tableName, List<Path> folders) {
            return new Owner() {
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
            };
        }
    }

    /** @throws HeapException if the file is damaged */
    public FileLedger(Path file) {
        this.file = file;
        this.stored = LedgerText.read(file);
        this.discarded = Sets.newConcurrentHashSet(stored.all(Field.DISCARDED));
        this.orphaned = Sets.newConcurrentHashSet(stored.all(Field.ORPHANED));
        this.truncated = new HashSet<>(stored.all(Field.TRUNCATED));
        this.ofViews = new HashSet<>(stored.all(Field.VIEW));
        stored.one(Field.NEWEST).map(SSTableIdFactory.instance::fromString).ifPresent(ids::pass);
    }

    /** Whether there is a file, or may be. */
    public boolean exists() {
        return behind || !stored.isEmpty();
    }

    /** Whether {@link #update} has something to write even if no SSTable has come or gone. */
    public boolean isBehind() {
        return behind || !stored.has(Field.MARK, mark);
    }

    /** Whether an id has been given out since the last write. */
    public boolean lacksNewestId() {
        return !stored.has(Field.NEWEST, ids.newest().toString());
    }

    /** The table as it was when the file was last written, for a caller that has no schema. */
    public Owner recordedOwner(List<Path> dataDirectories) {
        LedgerText text = stored;
        return Owner.of(
                text.one(Field.HEAP).orElse(""),
                text.one(Field.TABLE).orElse(""),
                text.all(Field.FOLDER).stream()
                        .flatMap(folder -> dataDirectories.stream().map(data -> data.resolve(folder)))
                        .collect(Collectors.toList()));
    }

    /** Compares the table's folders with what was recorded. Only meaningful before the table has been opened. */
    public FolderChanges changes(List<Path> folders) {
        try {
            return FolderChanges.between(file, stored, discarded, folders);
        } catch (IOException e) {
            throw new HeapException("Cannot read " + folders + ": " + e, e);
        }
    }

    /** Records the SSTables that are in the table's folders now as its own. */
    public synchronized void update(Owner owner) {
        write(owner, discarded, truncated, ofViews);
    }

    /** The same, if the ledger has something that its file lacks. A ledger that has been deleted stays so. */
    public synchronized void catchUp(Owner owner) {
        if (behind) {
            update(owner);
        }
    }

    /**
     * Gives out the id of an SSTable that is to lie in the table's folder, and records it. A failed write fails no flush,
     * compaction or stream: the ledger stays behind, and the next update has the id.
     */
    public synchronized SSTableId nextId(Owner owner, SSTableId proposed) {
        SSTableId id = ids.next(proposed);
        try {
            if (exists()) {
                update(owner);
            }
        } catch (HeapException | UncheckedIOException e) {
            NoSpamLogger.log(
                    LOG,
                    NoSpamLogger.Level.WARN,
                    1,
                    TimeUnit.MINUTES,
                    "A new SSTable is not recorded yet. {}",
                    e.getMessage());
        }
        return id;
    }

    /** The last update of a run, after which no SSTable is expected any more. */
    public synchronized void close(Owner owner) {
        ids.expectNone();
        update(owner);
    }

    /**
     * Durably ends SSTables and generations, all or none. The caller then deletes the former and retires the latter, and a start
     * does what the caller has not.
     *
     * @param views what the table's views lose in the same step. The caller has each view's ledger {@link #adopt} its part.
     */
    public synchronized void discard(Owner owner, Discards own, Map<TableId, Discards> views) {
        Set<String> nextOfViews = new HashSet<>(ofViews);
        views.forEach((view, discards) -> discards.lines(view).forEach(nextOfViews::add));
        write(owner, Sets.union(discarded, own.sstables), Sets.union(truncated, own.generations), nextOfViews);
        discarded.addAll(own.sstables);
        truncated.addAll(own.generations);
        ofViews.addAll(nextOfViews);
    }

    /** Notes, for the next write, what the ledger of this view's base table has already ended. */
    public synchronized void adopt(Discards discards) {
        behind |= discarded.addAll(discards.sstables);
        behind |= truncated.addAll(discards.generations);
    }

    public synchronized void viewHasRecorded(TableId view, Discards discards) {
        discards.lines(view).forEach(line -> behind |= ofViews.remove(line));
    }

    /** Gives out what an earlier run has ended for the table's views, and may not have written in their ledgers. */
    public synchronized void forEachOfViews(BiConsumer<TableId, Discards> views) {
        for (String line : ofViews) {
            int space = line.indexOf(' ');
            views.accept(TableId.fromString(line.substring(0, space)), Discards.parse(line.substring(space + 1)));
        }
    }

    /** Whether an SSTable is discarded or orphaned, so that no table may load it. The call waits for no write. */
    public boolean hasLeft(String sstable) {
        return discarded.contains(sstable) || orphaned.contains(sstable);
    }

    /** Notes, for the next write, SSTables of a dropped table that stay in its folder until a snapshot has them. */
    public synchronized void orphan(Set<String> sstables) {
        behind |= orphaned.addAll(sstables);
    }

    public Set<String> orphaned() {
        return Set.copyOf(orphaned);
    }

    /** Notes an SSTable that is on disk and must not become the table's, with the next write. */
    public synchronized void abandon(String sstable) {
        behind |= discarded.add(sstable);
    }

    /** Forgets that an SSTable has left the table, because it is deleted or an operator has put it back. */
    public synchronized void forget(String sstable) {
        behind |= discarded.remove(sstable);
        behind |= orphaned.remove(sstable);
    }

    public synchronized void retired(String generation) {
        behind |= truncated.remove(generation);
    }

    public synchronized boolean isTruncated(String generation) {
        return truncated.contains(generation);
    }

    /** Deletes the SSTables that an earlier run discarded. */
    public synchronized void deleteDiscarded(List<Path> folders) {
        for (String sstable : List.copyOf(discarded)) {
            LOG.info(
                    "Deleting {} from {}, if it is there: it left the table before the node stopped", sstable, folders);
            StrictFiles.unchecked(() -> SSTableFiles.delete(folders, sstable));
            forget(sstable);
        }
    }

    /**
     * Forgets what an earlier run discarded: it is gone, or its names now belong to other files. Returns whether the file must be
     * updated before a new generation can take the number of a truncated one.
     */
    public synchronized boolean clearDiscards() {
        behind |= !discarded.isEmpty() || !truncated.isEmpty() || !ofViews.isEmpty();
        discarded.clear();
        truncated.clear();
        ofViews.clear();
        return behind;
    }

    /** Deletes the file and the folders' marks, once the table is in no heap and all that it has discarded is gone. */
    public synchronized void deleteIfUnused(Owner owner, BooleanSupplier isInHeap) {
        if (exists()
                && Stream.of(discarded, orphaned, truncated, ofViews).allMatch(Set::isEmpty)
                && !isInHeap.getAsBoolean()) {
            behind = true;
            stored = new LedgerText();
            marked.clear();
            // The ledger goes first. While it exists, a folder without a mark counts as restored.
            DurableFile.delete(file);
            owner.folders().forEach(FolderMark::remove);
            behind = false;
        }
    }

    private void write(Owner owner, Set<String> nextDiscarded, Set<String> nextTruncated, Set<String> nextOfViews) {
        behind = true;
        placeMarks(owner.folders());
        LedgerText next = describe(owner, nextDiscarded, nextTruncated).add(Field.VIEW, nextOfViews);
        DurableFile.replace(file, next.toString());
        stored = next;
        behind = false;
    }

    /** One mark is enough, so that a full disk does not hold up the others. An operator's choice must not outlive its start, though. */
    private void placeMarks(List<Path> folders) {
        HeapException failure = null;
        for (Path folder : folders) {
            try {
                if (!marked.contains(folder)) {
                    FolderMark.place(folder, mark, stored.one(Field.MARK).orElse("none"));
                    marked.add(folder);
                }
            } catch (HeapException e) {
                if (FolderMark.in(folder).filter(FolderMark::isChoice).isPresent()) {
                    throw e;
                }
                failure = e;
            }
        }
        if (failure != null && marked.isEmpty()) {
            throw failure;
        }
    }

    private LedgerText describe(Owner owner, Set<String> nextDiscarded, Set<String> nextTruncated) {
        Path first = owner.folders().get(0);
        LedgerText text = new LedgerText()
                .add(Field.TABLE, Set.of(owner.tableName()))
                .add(Field.HEAP, Set.of(owner.heapName()))
                .add(Field.FOLDER, Set.of(first.subpath(first.getNameCount() - 2, first.getNameCount())))
                .add(Field.MARK, Set.of(mark))
                .add(Field.DISCARDED, nextDiscarded)
                .add(Field.ORPHANED, orphaned)
                .add(Field.TRUNCATED, nextTruncated);
        StrictFiles.unchecked(() -> addOwn(text, owner.folders(), nextDiscarded));
        return text;
    }

    private void addOwn(LedgerText text, List<Path> folders, Set<String> nextDiscarded) throws IOException {
        // In this order, so that each id up to the newest is either expected, or has its files on disk by the listing.
        SSTableId newest = ids.newest();
        Set<SSTableId> own = new HashSet<>(ids.expected());
        for (Path folder : folders) {
            for (String name : SSTableFiles.namesIn(folder)) {
                SSTableFiles.idOf(name).ifPresent(id -> {
                    ids.found(id);
                    if (nextDiscarded.contains(name)) {
                        own.remove(id);
                    } else {
                        own.add(id);
                    }
                });
            }
            if (Files.exists(folder.resolve(MANIFEST))) {
                text.add(Field.MANIFEST, Set.of("yes"));
            }
        }
        text.add(Field.NEWEST, Set.of(newest)).add(Field.OWN, own);
    }

    /** What a ledger calls a generation. */
    public static String nameOf(Generation generation, String heapName) {
        return generation.number() + " " + heapName;
    }
}
