package io.cassandrapmem.host;

import com.google.common.primitives.Longs;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.Devdax;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.config.Sizes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** What a directory or a devdax device offers a heap: the kind of medium, the space, and any risks. Immutable. */
public final class HeapSite {
    private static final int SYNC_PROBES = 21;
    private static final int PROBE_BYTES = 4096;
    private static final long MIB = 1 << 20;
    private static final long GIB = 1 << 30;

    public final MediumKind medium;
    /** The type of the file system as {@code /proc/mounts} names it, or "devdax" for a device. */
    public final String fileSystem;
    /** The bytes available to a heap here, including the bytes that an existing heap at this path already occupies. */
    public final long roomBytes;

    /** The size of the whole file system or device. */
    public final long capacityBytes;

    private final HeapPath path;

    /** @throws HeapException if no heap can be written there */
    public HeapSite(HeapPath path) throws IOException {
        this.path = path;
        this.medium = path.kind();
        if (path.isDevice()) {
            fileSystem = "devdax";
            roomBytes = new Devdax(path.path()).sizeBytes();
            capacityBytes = roomBytes;
        } else {
            FileStore store = Files.getFileStore(path.nearestExisting());
            fileSystem = store.type();
            roomBytes = store.getUsableSpace() + path.sizeBytes();
            capacityBytes = store.getTotalSpace();
        }
    }

    /** Throws a {@link HeapException} if even the smallest heap does not fit. */
    public void requireRoom() {
        if (roomBytes <= HeapOptions.MIN_SIZE_BYTES) {
            throw new HeapException(path + " has no room for a heap, which needs more than "
                    + Sizes.format(HeapOptions.MIN_SIZE_BYTES) + ". Free some space, or name another directory.");
        }
    }

    public Durability bestDurability() {
        return medium == MediumKind.MEMORY ? Durability.PROCESS : Durability.POWER;
    }

    /** Returns whether a heap here should have a disk copy, because a power loss empties the medium. */
    public boolean needsDiskCopy() {
        return medium == MediumKind.MEMORY;
    }

    /** Returns the set-up that suits a medium and what that set-up costs, in lines for a terminal. */
    public static List<String> recommendationFor(MediumKind medium) {
        switch (medium) {
            case DAX:
                return List.of(
                        "Keep tables in the heap alone, which is the fastest set-up. A table that outgrows the heap slows",
                        "down to stock's speed, and incremental backups need disk_copy: true.");
            case MEMORY:
                return List.of(
                        "Set disk_copy: true. The commit log and SSTables then hold every row, and a reboot needs no step.",
                        "That costs stock's disk space and compactions, and makes writes slower than in the heap alone.");
            default:
                return List.of(
                        "Without persistent memory, put the heap on tmpfs with disk_copy: true, which costs the heap's size",
                        "in memory. `pmemtool doctor /dev/shm/cassandra` gives the parameters. A heap alone in this directory",
                        "needs no SSTables, but each write waits for a sync, and reads are fast only from the page cache.");
        }
    }

    /**
     * Returns a default size for a heap here: all of a device, half the room on an ordinary file system, and otherwise
     * 90% of the room. On an ordinary file system, the other half is left for a spill or a snapshot. On tmpfs, the size
     * also leaves the memory that Cassandra's JVM takes with its default settings.
     */
    public long suggestedSizeBytes() {
        long bytes = path.isDevice() ? roomBytes : medium == MediumKind.FILE ? roomBytes / 2 : roomBytes / 10 * 9;
        if (path.isInMemory()) {
            long limitBytes = MemoryBudget.limitBytes();
            bytes = new MemoryBudget(limitBytes, limitBytes / 2).grant(bytes, bytes);
        }
        long unit = bytes < 4 * GIB ? MIB : GIB;
        return Longs.constrainToRange(bytes / unit * unit, HeapOptions.MIN_SIZE_BYTES, HeapOptions.MAX_SIZE_BYTES);
    }

    /** Returns a message, with a remedy, for each property of this location that could endanger or hamper a heap. */
    public List<String> cautions() throws IOException {
        List<String> cautions = new ArrayList<>();
        if (fileSystem.matches("btrfs|zfs|bcachefs|f2fs")) {
            cautions.add(fileSystem
                    + " needs new space for every overwrite, so when it is full the node crashes. Use ext4 or XFS.");
        }
        if (fileSystem.matches("nfs.*|cifs|smb.*|ceph|9p|virtiofs|fuse.*")) {
            cautions.add(fileSystem
                    + " may not keep mapped files coherent, or honour their locks. Use a local file system.");
        }
        if (fileSystem.equals("overlay")) {
            cautions.add("This is a container's own layer, which goes with the container. Use a volume.");
        }
        if (path.isInMemory() && roomBytes < GIB) {
            cautions.add("This tmpfs is small. Mount it with a larger size; for a container, give --shm-size.");
        }
        if (medium == MediumKind.FILE
                && Files.getFileStore(path.nearestExisting()).name().startsWith("/dev/pmem")) {
            cautions.add("This is persistent memory, but it is not mapped directly. Mount it with -o dax.");
        }
        return cautions;
    }

    /**
     * Measures the median time to overwrite 4 KiB of a file and sync it, as a heap's redo log does. Uses a temporary
     * file, which is deleted before this method returns.
     */
    public Duration syncTime() throws IOException {
        long[] nanos = new long[SYNC_PROBES];
        Path probe = Files.createTempFile(path.nearestExisting(), ".pmem-probe", null);
        try (FileChannel file = FileChannel.open(probe, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            for (int i = 0; i < nanos.length; i++) {
                long startNanos = System.nanoTime();
                file.write(ByteBuffer.allocate(PROBE_BYTES), 0);
                file.force(false);
                nanos[i] = System.nanoTime() - startNanos;
            }
        }
        Arrays.sort(nanos);
        return Duration.ofNanos(nanos[SYNC_PROBES / 2]);
    }
}
