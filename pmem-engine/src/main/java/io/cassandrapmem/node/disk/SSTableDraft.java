package io.cassandrapmem.node.disk;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Lists;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.storage.sstable.SSTableExport;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.db.lifecycle.LifecycleNewTracker;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTable;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableMultiWriter;
import org.apache.cassandra.io.util.File;
import org.jspecify.annotations.Nullable;

/**
 * SSTables that are being written, and the disk space reserved for them. The files are written in folders named
 * {@code pmem-draft-*} inside the table's folders, which Cassandra does not scan, and are moved into place once they
 * are complete. Closing a draft releases the reservation and deletes whatever is still in the draft folders. Draft
 * folders that a crash has left are deleted at the next start.
 *
 * <p>Not thread-safe: one thread at a time uses a draft.
 */
public final class SSTableDraft implements AutoCloseable {
    private static final String PREFIX = "pmem-draft-";

    private final Jobs jobs;
    private final Job.Subject subject;
    private final String name = PREFIX + UUID.randomUUID();
    private final List<DiskBudget.Share> shares;
    /** For each share, the size on disk of the SSTables that earlier calls of {@link #write} have finished. */
    private final Map<DiskBudget.Share, Long> finishedBytes = new HashMap<>();
    /** Maps each SSTable that has been begun to the table folder whose draft folder holds it. */
    private final Map<Descriptor, Path> sstables = new LinkedHashMap<>();

    /** Opens an SSTable writer in a given draft folder. */
    public interface Writers {
        SSTableMultiWriter open(File folder, LifecycleNewTracker tracker);
    }

    SSTableDraft(Jobs jobs, Job.Subject subject, List<DiskBudget.Share> shares) {
        this.jobs = jobs;
        this.subject = subject;
        this.shares = shares;
    }

    /** Deletes the drafts that an earlier run has left in a data directory. */
    public static void deleteLeftovers(Path dataDirectory) throws IOException {
        for (Path table : StrictFiles.tableFolders(dataDirectory)) {
            for (Path entry : StrictFiles.list(table)) {
                if (entry.getFileName().toString().startsWith(PREFIX)) {
                    StrictFiles.delete(entry);
                }
            }
        }
    }

    /**
     * Writes the non-empty partitions, and closes every partition. A partition goes to the folder that {@code homes}
     * names for its key while that folder has reserved space left, and otherwise to the folder with the most reserved
     * space left.
     *
     * @param subfolder the subfolder of a legacy index, or the empty string for the table's own rows
     * @param homes returns the table folder in which a key belongs, or null if any folder will do
     */
    public void write(
            String subfolder,
            Iterator<UnfilteredRowIterator> partitions,
            Function<DecoratedKey, @Nullable Path> homes,
            Writers writers) {
        Map<DiskBudget.Share, SSTableMultiWriter> open = new LinkedHashMap<>();
        try {
            SSTableExport.append(partitions, partition -> {
                DiskBudget.Share share = shareFor(homes.apply(partition.partitionKey()), open.keySet());
                SSTableMultiWriter writer = open.computeIfAbsent(share, first -> open(first, subfolder, writers));
                writer.append(partition);
                share.wrote(finishedBytes.getOrDefault(share, 0L) + writer.getOnDiskBytesWritten());
            });
            for (DiskBudget.Share share : List.copyOf(open.keySet())) {
                SSTableMultiWriter writer = requireNonNull(open.get(share));
                finishedBytes.merge(share, writer.getOnDiskBytesWritten(), Long::sum);
                writer.finish(false);
                open.remove(share);
            }
        } catch (RuntimeException | Error e) {
            // Aborting a writer closes its files. Failures of the abort are added to e as suppressed exceptions.
            org.apache.cassandra.utils.Throwables.perform(
                    e, open.values().stream().map(writer -> () -> writer.abort(e)));
            throw e;
        }
    }

    /** Returns the descriptors of the SSTables at their locations in the draft folders. */
    public List<Descriptor> sstables() {
        return List.copyOf(sstables.keySet());
    }

    /**
     * Creates a folder inside the draft, for a caller that puts files there itself. The path ends in the same keyspace
     * and table names as the table's folder, because Cassandra takes an SSTable's table from the SSTable's path.
     */
    public Path folder() throws IOException {
        DiskBudget.Share share = shareFor(null, Set.of());
        int names = share.folder.getNameCount();
        return Files.createDirectories(folderOf(share).resolve(share.folder.subpath(names - 2, names)));
    }

    /**
     * Gives each SSTable a new id, and moves it durably out of the draft.
     *
     * @param destinations called with each SSTable's new descriptor before any of its files moves; returns the folder
     *     to move the files to
     * @return the new descriptors. Their directory is where a live SSTable would be, even if {@code destinations} chose
     *     another folder, such as a snapshot's.
     */
    public List<Descriptor> publish(Supplier<SSTableId> ids, Function<Descriptor, File> destinations)
            throws IOException {
        List<Descriptor> published = new ArrayList<>();
        for (Map.Entry<Descriptor, Path> entry : sstables.entrySet()) {
            Descriptor draft = entry.getKey();
            Path folder = entry.getValue();
            String draftName = SSTableFiles.nameOf(draft);
            Descriptor live = new Descriptor(
                    draft.version,
                    new File(folder.resolve(draftName).getParent()),
                    draft.ksname,
                    draft.cfname,
                    ids.get());
            Path destination = Files.createDirectories(destinations.apply(live).toPath());
            // The data file moves last, so a crash never leaves a data file without its other components.
            for (Path file : Lists.reverse(SSTableFiles.filesOf(folder.resolve(name), draftName))) {
                String component = file.getFileName()
                        .toString()
                        .substring(draft.baseFile().name().length());
                StrictFiles.sync(file);
                if (component.equals(SSTableFiles.DATA_SUFFIX)) {
                    StrictFiles.sync(destination);
                }
                Files.move(
                        file, destination.resolve(live.baseFile().name() + component), StandardCopyOption.ATOMIC_MOVE);
            }
            StrictFiles.sync(destination);
            published.add(live);
        }
        return published;
    }

    @Override
    public void close() {
        shares.forEach(DiskBudget.Share::release);
        jobs.runNowOrLater(
                subject,
                () -> shares.forEach(share -> StrictFiles.unchecked(() -> StrictFiles.delete(folderOf(share)))));
    }

    private DiskBudget.Share shareFor(@Nullable Path home, Set<DiskBudget.Share> inUse) {
        for (DiskBudget.Share share : shares) {
            if (share.leftBytes() > 0 && (home == null ? inUse.contains(share) : share.folder.equals(home))) {
                return share;
            }
        }
        return Collections.max(shares, Comparator.comparingLong(DiskBudget.Share::leftBytes));
    }

    private Path folderOf(DiskBudget.Share share) {
        return share.folder.resolve(name);
    }

    private SSTableMultiWriter open(DiskBudget.Share share, String subfolder, Writers writers) {
        Path folder = folderOf(share).resolve(subfolder);
        StrictFiles.unchecked(() -> Files.createDirectories(folder));
        return writers.open(new File(folder), new LifecycleNewTracker() {
            @Override
            public void trackNew(SSTable sstable) {
                sstables.put(sstable.descriptor, share.folder);
            }

            @Override
            public void untrackNew(SSTable sstable) {
                sstables.remove(sstable.descriptor);
            }

            /**
             * Not FLUSH: for a flush, SAI copies the index that a memtable keeps on the Java heap, instead of indexing
             * the rows as they are written.
             */
            @Override
            public OperationType opType() {
                return OperationType.WRITE;
            }
        });
    }
}
