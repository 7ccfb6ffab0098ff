package io.cassandrapmem.art.llpl;

import com.intel.pmem.llpl.CompactMemoryBlock;
import com.intel.pmem.llpl.Heap;
import com.intel.pmem.llpl.Transaction;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * One fixed-size LLPL heap, mapped, and the extents that were allocated in it. Its root is the extent list: a count, the
 * offset of each extent in the file, and a CRC of both, each a 64-bit word.
 */
final class Segment implements AutoCloseable {
    /** PMDK's lanes, headers and small allocations, with room to spare for the label. */
    private static final long OVERHEAD_BYTES = 5 << 20;
    /** PMDK puts a header before each allocation; with it, an extent fills PMDK's chunks exactly. */
    private static final int ALLOCATION_HEADER_BYTES = 16;
    /** PMDK divides a pool into zones of 16 GiB, and an extent cannot span two. */
    private static final int EXTENTS_PER_ZONE = 4000;

    /** Those of a device that is the whole address space. */
    private static final int MOST_EXTENTS = 1 << 21;

    private static final long[] NO_EXTENTS = {};
    private static final long LIST_SEARCH_BYTES = 2 * OVERHEAD_BYTES;

    private static final long FIRST_HANDLE = 8;

    private Path file;
    private final long base;
    private final long[] extentOffsets;
    private final long sizeBytes;
    private final @Nullable Heap pool;
    /** Compact blocks are bounded by the pool's end alone, so this one reaches every byte. */
    private final @Nullable CompactMemoryBlock wholePool;

    private Segment(Path file, @Nullable Heap pool, long base, long sizeBytes, long listOffset) {
        this(file, pool, base, sizeBytes, requireList(file, base, sizeBytes, listOffset));
    }

    private Segment(Path file, @Nullable Heap pool, long base, long sizeBytes, long[] extentOffsets) {
        this.file = file;
        this.pool = pool;
        this.base = base;
        this.sizeBytes = sizeBytes;
        this.extentOffsets = extentOffsets;
        this.wholePool = pool == null ? null : pool.compactMemoryBlockFromHandle(FIRST_HANDLE);
    }

    static long bytesFor(int extents) {
        return (long) extents * Medium.EXTENT_BYTES + OVERHEAD_BYTES * (1 + extents / EXTENTS_PER_ZONE);
    }

    static int extentsIn(long bytes) {
        long zones = 1 + bytes / Medium.EXTENT_BYTES / EXTENTS_PER_ZONE;
        return (int) Math.max(0, (bytes - zones * OVERHEAD_BYTES) / Medium.EXTENT_BYTES);
    }

    /** Makes a file and allocates its extents, which zeroes them and so faults their pages in. */
    static Segment create(Path file, int extents, ShutdownCheck check) {
        Heap pool = llpl(
                "create", file, () -> check.create(file, () -> Heap.createHeap(file.toString(), bytesFor(extents))));
        return closingOnFailure(() -> Pmdk.close(pool), () -> {
            long list = allocateExtents(file, pool, extents);
            pool.setRoot(list);
            Segment segment = new Segment(file, pool, Pmdk.base(pool), bytesFor(extents) - Label.BYTES, list);
            Label.write(file, list, LongStream.of(segment.extentOffsets).min().orElseThrow());
            return segment;
        });
    }

    /** Checks that a file is fit to {@link #open}, and maps it privately. */
    static Segment examine(Path file) {
        Label label = Label.read(file);
        label.verifySeal();
        PoolHeader.verify(file);
        Linux.allocateHoles(file, label.sizeBytes);
        return openPrivately(file);
    }

    static Segment open(Path file, ShutdownCheck check, boolean closedCleanly) {
        Label label = Label.read(file);
        Heap pool = llpl("open", file, () -> check.open(file, closedCleanly));
        return closingOnFailure(
                () -> Pmdk.close(pool),
                () -> new Segment(file, pool, Pmdk.base(pool), label.sizeBytes, label.listOffset));
    }

    /** Maps a file without PMDK, and so that no store reaches it. */
    static Segment openPrivately(Path file) {
        Label label = Label.read(file);
        long base = Linux.mapPrivately(file, label.sizeBytes);
        return closingOnFailure(
                () -> Linux.unmap(file, base, label.sizeBytes),
                () -> new Segment(file, null, base, label.sizeBytes, label.listOffset));
    }

    /**
     * Like {@link #openPrivately}, but also for a file that has lost its label, which is a finding. The extent list lies near
     * the start, and is known by its checksum.
     */
    static Segment openRemains(Path file, Consumer<HeapException> findings) {
        try {
            return openPrivately(file);
        } catch (HeapDamagedException damage) {
            long length = file.toFile().length();
            if (length == 0) {
                throw damage;
            }
            long base = Linux.mapPrivately(file, length);
            for (long offset = Long.BYTES; offset < Math.min(length, LIST_SEARCH_BYTES); offset += Long.BYTES) {
                long[] list = readList(base, length, offset);
                if (list.length > 0) {
                    return closingOnFailure(() -> Linux.unmap(file, base, length), () -> {
                        findings.accept(damage);
                        return new Segment(file, null, base, length, list);
                    });
                }
            }
            Linux.unmap(file, base, length);
            throw damage;
        }
    }

    /** Opens a devdax device; empty if it holds no finished segment. */
    static Optional<Segment> openDevice(Path device, ShutdownCheck check) {
        if (!Heap.exists(device.toString())) {
            return Optional.empty();
        }
        Heap pool = llpl("open", device, () -> check.openDevice(device));
        return closingOnFailure(() -> Pmdk.close(pool), () -> {
            if (pool.getRoot() == 0) {
                throw new HeapException(device
                        + " holds an LLPL heap that was never finished. Clear it with `pmempool rm " + device + "`.");
            }
            return Optional.of(new Segment(device, pool, Pmdk.base(pool), pool.size(), pool.getRoot()));
        });
    }

    /** Takes a devdax device into use. It has no name to change, so it counts only once {@code format} has returned. */
    static void createDevice(Path device, int extents, ShutdownCheck check, Consumer<Segment> format) {
        Heap pool = llpl("create", device, () -> check.create(device, () -> Heap.createHeap(device.toString())));
        long list = allocateExtents(device, pool, Math.min(extents, extentsIn(pool.size())));
        format.accept(new Segment(device, pool, Pmdk.base(pool), pool.size(), list));
        pool.setRoot(list);
    }

    Path file() {
        return file;
    }

    boolean isPrivate() {
        return pool == null;
    }

    int extents() {
        return extentOffsets.length;
    }

    long offsetOf(int extent) {
        return extentOffsets[extent];
    }

    /** Whether the file reaches so far into an extent. */
    boolean holds(int extent, int bytes) {
        return extent < extentOffsets.length && extentOffsets[extent] + bytes <= sizeBytes;
    }

    long pointerTo(int extent) {
        return base + extentOffsets[extent];
    }

    void flush(long pointer, int length) {
        if (wholePool != null) {
            wholePool.flush(pointer - base - FIRST_HANDLE, length);
        }
    }

    void sync() {
        Linux.syncMapping(file, base, sizeBytes);
    }

    /**
     * Erases the pool's shutdown state, with its dirty flag, while the pool stays mapped for readers. PMDK would clear the flag
     * only by unmapping it. No store may follow.
     */
    void markClean(boolean isDevice) {
        if (!isDevice) {
            // On NVDIMMs a sync also empties the memory controller's queue of the stores before it.
            Linux.syncMapping(file, base, PoolHeader.BYTES);
            // A debug build of PMDK forbids access to the header.
            Linux.allowWriting(file, base, PoolHeader.BYTES);
        }
        byte[] erased = new byte[PoolHeader.SHUTDOWN_STATE_BYTES];
        Memory.write(base + PoolHeader.SHUTDOWN_STATE, erased, 0, erased.length);
        flush(base + PoolHeader.SHUTDOWN_STATE, erased.length);
    }

    /** Gives a finished segment its lasting name. The caller syncs the directory. */
    void publishAs(Path name) throws IOException {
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

    private static long allocateExtents(Path file, Heap pool, int count) {
        return llpl(
                "allocate extents in",
                file,
                () -> Transaction.create(pool, () -> {
                    ByteBuffer list =
                            ByteBuffer.allocate((count + 2) * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
                    CompactMemoryBlock block = pool.allocateCompactMemoryBlock(list.capacity(), true);
                    list.putLong(count);
                    for (int i = 0; i < count; i++) {
                        list.putLong(pool.allocateCompactMemory(Medium.EXTENT_BYTES - ALLOCATION_HEADER_BYTES, true)
                                - ALLOCATION_HEADER_BYTES);
                    }
                    list.putLong(crc(list.array()));
                    block.copyFromArray(list.array(), 0, 0, list.capacity());
                    return block.handle();
                }));
    }

    private static long[] requireList(Path file, long base, long sizeBytes, long offset) {
        long[] offsets = readList(base, sizeBytes, offset);
        if (offsets.length == 0
                || LongStream.of(offsets).anyMatch(extent -> extent > sizeBytes - Medium.EXTENT_BYTES)) {
            throw new HeapDamagedException(file.toString(), "its extent list is unreadable");
        }
        return offsets;
    }

    /** Empty if there is no extent list at that offset. */
    private static long[] readList(long base, long sizeBytes, long offset) {
        boolean inside = offset > 0 && offset <= sizeBytes - 3 * Long.BYTES;
        long count = inside ? Memory.getLong(base + offset) : 0;
        if (count <= 0 || count > (sizeBytes - offset) / Long.BYTES - 2 || count > MOST_EXTENTS) {
            return NO_EXTENTS;
        }
        ByteBuffer list = ByteBuffer.allocate((int) (count + 2) * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        Memory.read(base + offset, list.array(), 0, list.capacity());
        long[] offsets = new long[(int) count];
        list.asLongBuffer().position(1).get(offsets);
        return list.getLong(list.capacity() - Long.BYTES) == crc(list.array())
                        && LongStream.of(offsets).allMatch(extent -> extent > 0)
                ? offsets
                : NO_EXTENTS;
    }

    private static long crc(byte[] list) {
        CRC32C crc = new CRC32C();
        crc.update(list, 0, list.length - Long.BYTES);
        return crc.getValue();
    }

    private static <T> T llpl(String action, Path file, Supplier<T> call) {
        try {
            return call.get();
        } catch (com.intel.pmem.llpl.HeapException | com.intel.pmem.llpl.TransactionException e) {
            throw new HeapException("PMDK cannot " + action + " " + file + ": " + e.getMessage(), e);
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
