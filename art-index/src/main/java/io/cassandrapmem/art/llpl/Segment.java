package io.cassandrapmem.art.llpl;

import com.intel.pmem.llpl.CompactMemoryBlock;
import com.intel.pmem.llpl.Heap;
import com.intel.pmem.llpl.Transaction;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * One mapped LLPL heap of fixed size, and the extents that were allocated in it. The root object of the LLPL heap is
 * the {@link ExtentList}.
 *
 * <p>Only {@link #file} is mutable. The creating thread changes it once, in {@link #publishAs}, while it holds the
 * monitor of the {@link LlplMedium}. Other threads read it without that monitor only for messages.
 */
final class Segment implements AutoCloseable {
    /** The space for PMDK's lanes, headers and small allocations, with room to spare for the label. */
    private static final long OVERHEAD_BYTES = 5 << 20;
    /**
     * PMDK puts a header before each allocation. An extent includes this header, so it fills PMDK's chunks exactly.
     */
    private static final int ALLOCATION_HEADER_BYTES = 16;
    /** PMDK divides a pool into zones of 16 GiB, and an extent cannot span two zones. */
    private static final int EXTENTS_PER_ZONE = 4000;

    private Path file;
    private final long base;
    private final long[] extentOffsets;
    private final long sizeBytes;
    /** Null if the file is mapped without PMDK. */
    private final @Nullable Heap pool;

    private Segment(Path file, @Nullable Heap pool, long base, long sizeBytes, long listOffset) {
        this.file = file;
        this.pool = pool;
        this.base = base;
        this.sizeBytes = sizeBytes;
        this.extentOffsets =
                ExtentList.require(file, offset -> NativeMemory.getLong(base + offset), sizeBytes, listOffset);
    }

    /** Returns the file size of a segment with this many extents. */
    static long bytesFor(int extents) {
        return (long) extents * Medium.EXTENT_BYTES + OVERHEAD_BYTES * (1 + extents / EXTENTS_PER_ZONE);
    }

    /** Returns how many extents fit in a segment file of this size. */
    static int extentsIn(long bytes) {
        long zones = 1 + bytes / Medium.EXTENT_BYTES / EXTENTS_PER_ZONE;
        return (int) Math.max(0, (bytes - zones * OVERHEAD_BYTES) / Medium.EXTENT_BYTES);
    }

    /**
     * Creates a segment file and allocates its extents. The allocation zeroes the extents, which faults their pages in.
     */
    static Segment create(Path file, int extents, MediumKind kind, ShutdownCheck check) {
        Heap pool = callLlpl(
                "create", file, () -> check.create(file, () -> Heap.createHeap(file.toString(), bytesFor(extents))));
        return closingOnFailure(() -> Pmdk.close(pool), () -> {
            if (kind == MediumKind.MEMORY) {
                // With small pages, most accesses to a large heap miss the TLB.
                Linux.preferHugePages(Pmdk.base(pool), bytesFor(extents));
            }
            long list = allocateExtents(file, pool, extents);
            pool.setRoot(list);
            Segment segment = new Segment(file, pool, Pmdk.base(pool), bytesFor(extents) - SegmentLabel.BYTES, list);
            SegmentLabel.write(
                    file, list, LongStream.of(segment.extentOffsets).min().orElseThrow());
            return segment;
        });
    }

    /** Verifies that a file is safe to {@link #open} with PMDK, allocates any holes in it, and maps it privately. */
    static Segment examine(Path file) {
        SegmentLabel label = SegmentLabel.read(file);
        label.verifyMetadata();
        PoolHeader.verify(file);
        Linux.allocateHoles(file, label.sizeBytes);
        return mappedAt(Linux.mapPrivately(file, label.sizeBytes), file, label);
    }

    static Segment open(Path file, ShutdownCheck check, boolean closedCleanly) {
        SegmentLabel label = SegmentLabel.read(file);
        Heap pool = callLlpl("open", file, () -> check.open(file, closedCleanly));
        return closingOnFailure(
                () -> Pmdk.close(pool),
                () -> new Segment(file, pool, Pmdk.base(pool), label.sizeBytes, label.listOffset));
    }

    /**
     * Opens an {@linkplain #examine examined} file that is not on {@code dax} without PMDK, which would take about
     * 25 ms to prepare an allocator that a finished segment never uses.
     */
    static Segment openWithoutPmdk(Path file) {
        SegmentLabel label = SegmentLabel.read(file);
        return mappedAt(Linux.mapShared(file, label.sizeBytes), file, label);
    }

    private static Segment mappedAt(long base, Path file, SegmentLabel label) {
        return closingOnFailure(
                () -> Linux.unmap(file, base, label.sizeBytes),
                () -> new Segment(file, null, base, label.sizeBytes, label.listOffset));
    }

    /** Opens the pool on a devdax device. Throws if the pool was never finished. */
    static Segment openDevice(Path device, ShutdownCheck check) {
        Heap pool = callLlpl("open", device, () -> check.openDevice(device));
        return closingOnFailure(() -> Pmdk.close(pool), () -> {
            if (pool.getRoot() == 0) {
                throw new HeapException(device
                        + " holds an LLPL heap that was never finished. Clear it with `pmempool rm " + device + "`.");
            }
            return new Segment(device, pool, Pmdk.base(pool), pool.size(), pool.getRoot());
        });
    }

    /**
     * Creates a segment on a devdax device. A device cannot be renamed like a file, so the segment is marked as
     * finished by setting the pool's root, after {@code format} has returned.
     */
    static void createDevice(Path device, int extents, ShutdownCheck check, Consumer<Segment> format) {
        Heap pool = callLlpl("create", device, () -> check.create(device, () -> Heap.createHeap(device.toString())));
        long list = allocateExtents(device, pool, Math.min(extents, extentsIn(pool.size())));
        format.accept(new Segment(device, pool, Pmdk.base(pool), pool.size(), list));
        pool.setRoot(list);
    }

    Path file() {
        return file;
    }

    int extents() {
        return extentOffsets.length;
    }

    long offsetOf(int extent) {
        return extentOffsets[extent];
    }

    long pointerTo(int extent) {
        return base + extentOffsets[extent];
    }

    void sync() {
        sync(0, sizeBytes);
    }

    void sync(long offset, long length) {
        Linux.syncMapping(file, base + offset, length);
    }

    long sizeBytes() {
        return sizeBytes;
    }

    /**
     * Erases the pool's shutdown state, including its dirty flag, while the pool stays mapped for readers. PMDK itself
     * clears the flag only when it unmaps the pool. No store may follow.
     */
    void markClean(boolean isDevice) {
        if (!isDevice) {
            // On NVDIMMs, a sync also drains earlier stores from the memory controller's queue.
            Linux.syncMapping(file, base, PoolHeader.BYTES);
            // A debug build of PMDK forbids access to the header.
            Linux.allowWriting(file, base, PoolHeader.BYTES);
        }
        byte[] erased = new byte[PoolHeader.SHUTDOWN_STATE_BYTES];
        NativeMemory.write(base + PoolHeader.SHUTDOWN_STATE, erased, 0, erased.length);
        Pmdk.flush(base + PoolHeader.SHUTDOWN_STATE, erased.length);
    }

    /** Syncs a finished segment and renames it to its final name. The caller must sync the directory. */
    void publishAs(Path name) throws IOException {
        assert pool != null : "only a newly created segment is renamed";
        Linux.sync(file);
        Files.move(file, name, StandardCopyOption.ATOMIC_MOVE);
        file = name;
    }

    @Override
    public void close() {
        if (pool == null) {
            Linux.unmap(file, base, sizeBytes);
        } else {
            Pmdk.close(pool);
        }
    }

    /** Allocates the extents and their list in one transaction, and returns the list's offset in the pool. */
    private static long allocateExtents(Path file, Heap pool, int count) {
        return callLlpl(
                "allocate extents in",
                file,
                () -> Transaction.create(pool, () -> {
                    CompactMemoryBlock block = pool.allocateCompactMemoryBlock(ExtentList.sizeBytes(count), true);
                    long[] offsets = new long[count];
                    for (int i = 0; i < count; i++) {
                        offsets[i] = pool.allocateCompactMemory(Medium.EXTENT_BYTES - ALLOCATION_HEADER_BYTES, true)
                                - ALLOCATION_HEADER_BYTES;
                    }
                    byte[] list = ExtentList.encode(offsets);
                    block.copyFromArray(list, 0, 0, list.length);
                    return block.handle();
                }));
    }

    /** Calls LLPL, and translates its exceptions into this library's exceptions. */
    private static <T> T callLlpl(String action, Path file, Supplier<T> call) {
        try {
            return call.get();
        } catch (com.intel.pmem.llpl.HeapException | com.intel.pmem.llpl.TransactionException e) {
            if (action.equals("open") && String.valueOf(e.getMessage()).contains("contains bad blocks")) {
                HeapDamagedException damage = new HeapDamagedException(
                        file.toString(), "its device has bad blocks in it, so PMDK does not open it");
                damage.initCause(e);
                throw damage;
            }
            String remedy = String.valueOf(e.getMessage()).contains("checking the pool file for bad blocks failed")
                    ? ". On a devdax device, that check reads the `resource` files under /sys/bus/nd/devices, which"
                            + " only root may read. Make this user their owner."
                    : "";
            throw new HeapException("PMDK cannot " + action + " " + file + ": " + e.getMessage() + remedy, e);
        }
    }

    private static <T> T closingOnFailure(Runnable close, Supplier<T> work) {
        try {
            return work.get();
        } catch (RuntimeException | Error e) {
            close.run();
            throw e;
        }
    }
}
