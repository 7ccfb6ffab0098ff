package io.cassandrapmem.node.disk;

import static org.apache.cassandra.io.util.FileUtils.stringifyFileSize;

import com.google.common.primitives.Longs;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.job.Jobs;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.io.util.File;

/**
 * Shares the free space of a node's data directories among the jobs that write SSTables. A folder's <b>room</b> is the free space
 * of its file system, less {@code min_free_space_per_drive}, less what compactions and other jobs have yet to write there.
 *
 * <p>Reservations are made under this object's monitor, so two jobs never count on the same bytes.
 */
public final class DiskBudget {
    public final FailedSnapshots failedSnapshots;

    private final Jobs jobs;
    private final Supplier<Map<File, Long>> compactionBytes;
    private final Set<Share> shares = ConcurrentHashMap.newKeySet();

    /** The part of a reservation that lies in one folder. Only the job that holds it changes it. */
    final class Share {
        final Path folder;

        private final Object device;
        private long reservedBytes;
        private volatile long leftBytes;

        private Share(Path folder) {
            this.folder = folder;
            this.device = deviceOf(folder);
        }

        long leftBytes() {
            return leftBytes;
        }

        /** Notes how much the job has written to the folder in all. */
        void wrote(long bytes) {
            leftBytes = Math.max(0, reservedBytes - bytes);
        }

        void release() {
            shares.remove(this);
        }
    }

    /** @param compactionBytes what compactions have yet to write, by folder */
    public DiskBudget(Jobs jobs, Supplier<Map<File, Long>> compactionBytes) {
        this.jobs = jobs;
        this.failedSnapshots = new FailedSnapshots(jobs);
        this.compactionBytes = compactionBytes;
    }

    public static DiskBudget ofThisNode(Jobs jobs) {
        return new DiskBudget(jobs, () -> CompactionManager.instance.active.estimatedRemainingWriteToDiskBytes());
    }

    /**
     * Reserves space across a table's folders: an even share in each, as far as each has room.
     *
     * @throws JobBlockedException if they have too little room together
     */
    public synchronized SSTableDraft draft(Job.Subject subject, List<Path> folders, long bytes) {
        requireRoom(folders, bytes);
        List<Share> reserved = folders.stream().map(Share::new).collect(Collectors.toList());
        shares.addAll(reserved);
        long missingBytes = bytes;
        for (long mostBytes : new long[] {bytes / Math.max(1, folders.size()), bytes}) {
            for (Share share : reserved) {
                long moreBytes = Longs.min(mostBytes, missingBytes, roomBytes(share.folder));
                share.reservedBytes += moreBytes;
                share.wrote(0);
                missingBytes -= moreBytes;
            }
        }
        return new SSTableDraft(jobs, subject, reserved);
    }

    /** Throws an {@link JobBlockedException} if the folders have less room together. */
    public void requireRoom(List<Path> folders, long bytes) {
        long roomBytes = roomBytes(folders);
        if (roomBytes < bytes) {
            throw new JobBlockedException(
                    "it needs " + stringifyFileSize(bytes) + " of disk, and the data directories have "
                            + stringifyFileSize(roomBytes) + " to spare. Free some space there.");
        }
    }

    /** The room of some folders together, with each file system counted once. */
    public long roomBytes(List<Path> folders) {
        Map<Object, Long> byDevice = new HashMap<>();
        folders.forEach(folder -> byDevice.put(deviceOf(folder), roomBytes(folder)));
        return byDevice.values().stream().mapToLong(Long::longValue).sum();
    }

    /**
     * How much a heap must leave free on its file system. Beside a data directory it leaves as much as it takes, and
     * {@code min_free_space_per_drive} besides, so that all of it can be spilled or saved in a snapshot.
     */
    public static long headroomBytes(HeapPath heap, List<Path> dataDirectories) {
        if (heap.isDevice()
                || dataDirectories.stream().map(DiskBudget::deviceOf).noneMatch(deviceOf(heap.path())::equals)) {
            return 0;
        }
        // The sum of the first two does not change as the heap grows, so neither does the size at which it stops.
        return (freeBytes(heap.path()) + heap.sizeBytes() + DatabaseDescriptor.getMinFreeSpacePerDriveInBytes()) / 2;
    }

    /** The free space of the file system that holds a path, or will. */
    public static long freeBytes(Path path) {
        return nearestExisting(path).toFile().getUsableSpace();
    }

    private long roomBytes(Path folder) {
        Object device = deviceOf(folder);
        long promisedBytes = shares.stream()
                        .filter(share -> share.device.equals(device))
                        .mapToLong(Share::leftBytes)
                        .sum()
                + compactionBytes.get().entrySet().stream()
                        .filter(compaction ->
                                deviceOf(compaction.getKey().toPath()).equals(device))
                        .mapToLong(Map.Entry::getValue)
                        .sum();
        return Math.max(0, freeBytes(folder) - DatabaseDescriptor.getMinFreeSpacePerDriveInBytes() - promisedBytes);
    }

    /** Unlike {@link Files#getFileStore}, this opens no file. */
    private static Object deviceOf(Path path) {
        try {
            return Files.getAttribute(nearestExisting(path), "unix:dev");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Path nearestExisting(Path path) {
        return new HeapPath(path).nearestExisting();
    }
}
