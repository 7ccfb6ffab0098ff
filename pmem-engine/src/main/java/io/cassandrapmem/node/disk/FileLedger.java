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
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A node's durable record of which SSTables belong to a table in a heap, kept in the file {@code <table id>.files}. The
 * ledger has two purposes:
 *
 * <ul>
 *   <li>A single write of the file {@linkplain #discard discards} SSTables and generations atomically, however long
 *       their deletion takes afterwards.
 *   <li>At startup, the ledger distinguishes the table's own SSTables from SSTables that a restore has added; see
 *       {@link FolderChanges}.
 * </ul>
 *
 * <p>Each SSTable id is {@linkplain #nextId recorded} before the SSTable has any file, unless that write fails. So even
 * after a crash, an SSTable that the ledger does not list came from outside the node.
 *
 * <p>Thread-safe: flush, compaction, streaming, job and review threads all call it. Every change is made under this
 * object's monitor, which is held during file I/O and is taken before the monitor of {@link #ids}. The volatile fields
 * and the concurrent sets are also read without the monitor, so that those readers never wait for a write. Whenever
 * {@link #behind} is false, the file, {@link #stored} and the four sets of names agree for a holder of the monitor.
 */
public final class FileLedger {
    public static final String SUFFIX = ".files";

    static final String MANIFEST = "manifest.json";

    private static final Logger LOG = LoggerFactory.getLogger(FileLedger.class);

    public final SSTableIds ids = new SSTableIds();

    private final Path file;
    /** The {@link FolderMark} of this run of the node. */
    private final String mark = UUID.randomUUID().toString();
    /** The SSTables that have left the table and may not have been deleted yet. */
    private final Set<String> discarded;
    /** The SSTables of a dropped table that stay in its folders until a snapshot contains them. */
    private final Set<String> orphaned;
    /** The generations that a TRUNCATE has ended and that may not have been retired yet. */
    @GuardedBy("this")
    private final Set<String> truncated;
    /** The discards of the table's views that their own ledgers may still lack, as {@link Discards#lines}. */
    @GuardedBy("this")
    private final Set<String> viewDiscards;
    /** The folders that have this run's mark. */
    @GuardedBy("this")
    private final Set<Path> markedFolders = new HashSet<>();

    /** The content of the file as last read or successfully written. Replaced as a whole, never modified. */
    private volatile LedgerText stored;
    /** Whether the file may differ from {@link #stored}, or {@link #stored} from the sets of names above. */
    private volatile boolean behind;

    /** The table that a ledger belongs to. An implementation may return different values as the table changes. */
    public interface Owner extends Job.Subject {
        /** The table's folders, one in each data directory. */
        List<Path> folders();

        /**
         * Returns a copy of the current values, which stays the same even if a new table later takes this table's id.
         */
        default Owner copy() {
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
        this.viewDiscards = new HashSet<>(stored.all(Field.VIEW));
        stored.first(Field.NEWEST).map(SSTableIdFactory.instance::fromString).ifPresent(ids::advancePast);
    }

    /** Returns whether the ledger's file exists, or may exist after a failed or pending write. */
    public boolean exists() {
        return behind || !stored.isEmpty();
    }

    /** Whether {@link #update} has something to write even if no SSTable has come or gone. */
    public boolean isBehind() {
        return behind || !stored.has(Field.MARK, mark);
    }

    /** Returns whether the file lacks the newest SSTable id, as it does if an id was issued after the last write. */
    public boolean lacksNewestId() {
        return !stored.has(Field.NEWEST, ids.newest().toString());
    }

    /** Returns the table as the file last recorded it, for a caller that has no schema. */
    public Owner recordedOwner(List<Path> dataDirectories) {
        LedgerText text = stored;
        return Owner.of(
                text.first(Field.HEAP).orElse(""),
                text.first(Field.TABLE).orElse(""),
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
        write(owner, discarded, truncated, viewDiscards);
    }

    /** Calls {@link #update} if a change has not been written yet. Does not recreate a ledger that has been deleted. */
    public synchronized void catchUp(Owner owner) {
        if (behind) {
            update(owner);
        }
    }

    /**
     * Issues the id of a new SSTable in the table's folder, and records the id if the ledger {@linkplain #exists
     * exists}. A failure to write the ledger is only logged, so that it does not fail a flush, compaction or stream.
     * The ledger then stays {@linkplain #isBehind behind}, and the next update records the id.
     *
     * @param proposed the id that Cassandra would use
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

    /**
     * Makes the last update before the node stops. Ids that were issued but have no files are no longer recorded as the
     * table's own, because no further SSTable will appear.
     */
    public synchronized void close(Owner owner) {
        ids.expectNone();
        update(owner);
    }

    /**
     * Durably and atomically records that SSTables and generations have left the table. The caller then deletes the
     * SSTables and retires the generations. If the node stops first, the next start finishes that work.
     *
     * @param views the discards of the table's views, which take effect in the same write. The caller must then pass
     *     each view's part to {@link #adopt} on that view's ledger.
     */
    public synchronized void discard(Owner owner, Discards own, Map<TableId, Discards> views) {
        Set<String> nextViewDiscards = new HashSet<>(viewDiscards);
        views.forEach((view, discards) -> discards.lines(view).forEach(nextViewDiscards::add));
        write(owner, Sets.union(discarded, own.sstables), Sets.union(truncated, own.generations), nextViewDiscards);
        discarded.addAll(own.sstables);
        truncated.addAll(own.generations);
        viewDiscards.addAll(nextViewDiscards);
    }

    /**
     * Adds the discards that the base table's ledger has already recorded for this view. The next write stores them.
     */
    public synchronized void adopt(Discards discards) {
        behind |= discarded.addAll(discards.sstables);
        behind |= truncated.addAll(discards.generations);
    }

    /** Forgets a view's discards once the view's own ledger has stored them. The next write omits them. */
    public synchronized void viewHasRecorded(TableId view, Discards discards) {
        discards.lines(view).forEach(line -> behind |= viewDiscards.remove(line));
    }

    /**
     * Calls {@code views} with each discard that this ledger holds for the table's views. At startup these are the
     * discards that the previous run may not have written to the views' own ledgers.
     */
    public synchronized void forEachOfViews(BiConsumer<TableId, Discards> views) {
        for (String line : viewDiscards) {
            int space = line.indexOf(' ');
            views.accept(TableId.fromString(line.substring(0, space)), Discards.parse(line.substring(space + 1)));
        }
    }

    /**
     * Returns whether an SSTable is discarded or orphaned, in which case no table may load it. Does not take the
     * monitor, and so never waits for a write of the ledger.
     */
    public boolean isDiscardedOrOrphaned(String sstable) {
        return discarded.contains(sstable) || orphaned.contains(sstable);
    }

    /**
     * Marks SSTables of a dropped table as orphaned: they stay in its folder until a snapshot contains them. The next
     * write stores the change.
     */
    public synchronized void orphan(Set<String> sstables) {
        behind |= orphaned.addAll(sstables);
    }

    public Set<String> orphaned() {
        return Set.copyOf(orphaned);
    }

    /** Marks an SSTable on disk as discarded, so that the table never loads it. The next write stores the change. */
    public synchronized void abandon(String sstable) {
        behind |= discarded.add(sstable);
    }

    /**
     * Stops listing an SSTable as discarded or orphaned, because it has been deleted or an operator has put it back.
     */
    public synchronized void forget(String sstable) {
        behind |= discarded.remove(sstable);
        behind |= orphaned.remove(sstable);
    }

    /** Stops listing a generation as truncated, because it has been retired. */
    public synchronized void forgetTruncated(String generation) {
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
     * Forgets all the discards of the previous run. By now the discarded SSTables and generations are gone, or their
     * names belong to other files.
     *
     * @return true if the file is out of date. The caller must then {@link #update} it before a new generation can
     *     reuse the number of a truncated generation.
     */
    public synchronized boolean clearDiscards() {
        behind |= !discarded.isEmpty() || !truncated.isEmpty() || !viewDiscards.isEmpty();
        discarded.clear();
        truncated.clear();
        viewDiscards.clear();
        return behind;
    }

    /**
     * Deletes the ledger's file and the folder marks, if the table is in no heap and nothing is left that is listed as
     * discarded, orphaned or truncated.
     *
     * @param isInHeap evaluated while this object's monitor is held
     */
    public synchronized void deleteIfUnused(Owner owner, BooleanSupplier isInHeap) {
        if (exists()
                && Stream.of(discarded, orphaned, truncated, viewDiscards).allMatch(Set::isEmpty)
                && !isInHeap.getAsBoolean()) {
            behind = true;
            stored = new LedgerText();
            markedFolders.clear();
            // Delete the ledger first: while it exists, a start treats a folder without a mark as restored.
            DurableFile.delete(file);
            owner.folders().forEach(FolderMark::remove);
            behind = false;
        }
    }

    @GuardedBy("this")
    private void write(
            Owner owner, Set<String> nextDiscarded, Set<String> nextTruncated, Set<String> nextViewDiscards) {
        behind = true;
        placeMarks(owner.folders());
        LedgerText next = buildText(owner, nextDiscarded, nextTruncated).add(Field.VIEW, nextViewDiscards);
        DurableFile.replace(file, next.toString());
        stored = next;
        behind = false;
    }

    /**
     * Writes this run's mark into each folder that lacks it. One marked folder is enough, so that a single full disk
     * does not block the ledger. A folder that holds an operator's {@link FolderMark.Choice} must be marked, however,
     * or the next start would apply that choice again.
     *
     * @throws HeapException if no folder is marked, or if an operator's choice cannot be overwritten
     */
    @GuardedBy("this")
    private void placeMarks(List<Path> folders) {
        HeapException failure = null;
        for (Path folder : folders) {
            try {
                if (!markedFolders.contains(folder)) {
                    FolderMark.place(folder, mark, stored.first(Field.MARK).orElse("none"));
                    markedFolders.add(folder);
                }
            } catch (HeapException e) {
                if (FolderMark.in(folder).filter(FolderMark::isChoice).isPresent()) {
                    throw e;
                }
                failure = e;
            }
        }
        if (failure != null && markedFolders.isEmpty()) {
            throw failure;
        }
    }

    @GuardedBy("this")
    private LedgerText buildText(Owner owner, Set<String> nextDiscarded, Set<String> nextTruncated) {
        Path first = owner.folders().get(0);
        LedgerText text = new LedgerText()
                .add(Field.TABLE, Set.of(owner.tableName()))
                .add(Field.HEAP, Set.of(owner.heapName()))
                .add(Field.FOLDER, Set.of(first.subpath(first.getNameCount() - 2, first.getNameCount())))
                .add(Field.MARK, Set.of(mark))
                .add(Field.DISCARDED, nextDiscarded)
                .add(Field.ORPHANED, orphaned)
                .add(Field.TRUNCATED, nextTruncated);
        StrictFiles.unchecked(() -> addOwnSSTables(text, owner.folders(), nextDiscarded));
        return text;
    }

    private void addOwnSSTables(LedgerText text, List<Path> folders, Set<String> nextDiscarded) throws IOException {
        assert Thread.holdsLock(this);
        // Read the newest id, then the expected ids, and only then list the folders. In that order, each SSTable with
        // an id up to the newest is either still expected or already has files that the listing finds.
        SSTableId newest = ids.newest();
        Set<SSTableId> own = new HashSet<>(ids.expected());
        for (Path folder : folders) {
            for (String name : SSTableFiles.namesIn(folder)) {
                SSTableFiles.idOf(name).ifPresent(id -> {
                    ids.filesFound(id);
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

    /** Returns the name by which a ledger refers to a generation. */
    public static String nameOf(Generation generation, String heapName) {
        return generation.number() + " " + heapName;
    }
}
