package io.cassandrapmem.node.disk;

import com.google.common.primitives.Longs;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.config.Sizes;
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
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.io.util.File;

/**
 * Divides the free space of a node's data directories among the jobs that write SSTables. A folder's <b>room</b> is the
 * free space of its file system, minus {@code min_free_space_per_drive}, minus the bytes that compactions and other
 * jobs have yet to write to that file system.
 *
 * <p>Thread-safe. Reservations are made under this object's monitor, so two jobs never reserve the same bytes. A job
 * reports its progress and releases its reservation without the monitor, because neither step can increase the reserved
 * bytes beyond what was granted. Room is also read without the monitor.
 */
public final class DiskBudget {
    public final FailedSnapshots failedSnapshots;

    private final Jobs jobs;
    private final Supplier<Map<File, Long>> compactionBytes;
    private final Set<Share> shares = ConcurrentHashMap.newKeySet();

    /**
     * The part of a reservation that is in one folder. {@link #draft} sets its size under the budget's monitor. After
     * that, only the job that holds the reservation changes the share, and any thread may read {@link #leftBytes}.
     */
    final class Share {
        final Path folder;

        private final Object device;
        private long reservedBytes;
        private volatile long leftBytes;

        private Share(Path folder) {
            assert Thread.holdsLock(DiskBudget.this);
            this.folder = folder;
            this.device = deviceOf(folder);
        }

        long leftBytes() {
            return leftBytes;
        }

        /** Records the total number of bytes that the job has written to the folder so far. */
        void wrote(long bytes) {
            leftBytes = Math.max(0, reservedBytes - bytes);
        }

        void release() {
            shares.remove(this);
        }
    }

    /** @param compactionBytes returns the bytes that running compactions have yet to write, by folder */
    public DiskBudget(Jobs jobs, Supplier<Map<File, Long>> compactionBytes) {
        this.jobs = jobs;
        this.failedSnapshots = new FailedSnapshots(jobs);
        this.compactionBytes = compactionBytes;
    }

    public static DiskBudget ofThisNode(Jobs jobs) {
        return new DiskBudget(jobs, () -> CompactionManager.instance.active.estimatedRemainingWriteToDiskBytes());
    }

    /**
     * Reserves {@code bytes} across a table's folders, and returns a draft that holds the reservation. Each folder gets
     * an equal share as far as its room allows, and the remainder goes to the folders that still have room.
     *
     * @throws JobBlockedException if the folders together have less room than {@code bytes}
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

    /** Throws a {@link JobBlockedException} if the folders together have less room than {@code bytes}. */
    public void requireRoom(List<Path> folders, long bytes) {
        long roomBytes = roomBytes(folders);
        if (roomBytes < bytes) {
            throw new JobBlockedException("it needs " + Sizes.format(bytes) + " of disk, and the data directories have "
                    + Sizes.format(roomBytes) + " to spare. Free some space there.");
        }
    }

    /**
     * Throws a {@link JobBlockedException} unless each of a table's folders has room for the whole current memtable.
     * Cassandra divides a flush among the folders by token, and a flush that fails triggers the disk failure policy.
     */
    public void requireRoomToFlush(ColumnFamilyStore table) {
        for (File folder : table.getDirectories().getCFDirectories()) {
            requireRoom(List.of(folder.toPath()), table.getCurrentMemtable().getLiveDataSize());
        }
    }

    /** Returns the total room of the folders, counting each file system once. */
    public long roomBytes(List<Path> folders) {
        Map<Object, Long> byDevice = new HashMap<>();
        folders.forEach(folder -> byDevice.put(deviceOf(folder), roomBytes(folder)));
        return byDevice.values().stream().mapToLong(Long::longValue).sum();
    }

    /**
     * Returns the bytes that a heap must leave free on its file system when it grows. The result is 0 unless the heap
     * shares a file system with a data directory. In that case the heap stops growing when the free space equals the
     * raw size of a full heap plus {@code min_free_space_per_drive}, so that the whole heap can still be spilled or
     * saved in a snapshot.
     *
     * @param expansion the raw size that each stored byte stands for, which is at least 1
     */
    public static long headroomBytes(HeapPath heap, List<Path> dataDirectories, double expansion) {
        if (heap.isDevice()
                || dataDirectories.stream().map(DiskBudget::deviceOf).noneMatch(deviceOf(heap.path())::equals)) {
            return 0;
        }
        // Free space plus heap size stays constant as the heap grows, so the size at which growth stops does too.
        long totalBytes = freeBytes(heap.path()) + heap.sizeBytes();
        long sharedBytes = totalBytes - DatabaseDescriptor.getMinFreeSpacePerDriveInBytes();
        return totalBytes - (long) ((double) sharedBytes / (1 + expansion));
    }

    /** Returns the free space of the file system that holds a path, or that will hold the path once it is created. */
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

    /** Returns the id of the device that holds a path. Unlike {@link Files#getFileStore}, this method opens no file. */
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
