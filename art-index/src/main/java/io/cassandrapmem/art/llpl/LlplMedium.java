package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.LogFile;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.medium.NoLog;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.LongSupplier;
import java.util.function.ToIntFunction;
import javax.annotation.concurrent.GuardedBy;
import org.jspecify.annotations.Nullable;

/**
 * The medium of a real heap: the extents of its segments, joined into one address space. It holds a file lock on the
 * heap for as long as it is open.
 *
 * <p>Any thread may load, store, flush and sync without a lock, through the immutable {@code Mapping}. Once
 * {@link #open} has returned, a thread must hold this object's monitor to replace the mapping, to take or release the
 * directory lock, or to use the shutdown check.
 *
 * <p>A segment that is being created is already in the mapping, but only the creating thread accesses its memory, so
 * that a failed growth can unmap it.
 */
public final class LlplMedium implements Medium {
    /**
     * The lower bound for the size of a new segment, if there is room. New segments get larger as the heap grows: a
     * small segment is quick to create, and a heap of few segments is quick to open.
     */
    private static final int SMALLEST_STEP_EXTENTS = 32;

    private static final int LARGEST_STEP_EXTENTS = 256;
    /** The size of new segments may exceed {@link #LARGEST_STEP_EXTENTS} so that about this many fill the limit. */
    private static final int TARGET_SEGMENT_COUNT = 512;
    /** Left free on the file system for everything that is not a segment. */
    private static final long SPARE_BYTES = 1 << 20;
    /** The first segment may have this size even if that leaves less free space than {@link #leaveFree} asks for. */
    private static final long FIRST_SEGMENT_BYTES = 32 << 20;
    /** A large heap is synced in about this many pieces, because even a piece without changes may flush the disk. */
    private static final int SYNC_PIECES = 256;

    private final HeapPath path;
    private final MediumKind kind;
    private final SyncedLogFile log;
    private final ShutdownCheck shutdownCheck;
    /**
     * The descriptor that locks the heap's directory. Null for a device, before the directory exists, and once closed.
     */
    @GuardedBy("this")
    private Linux.@Nullable Descriptor lock;

    private volatile Mapping mapping = new Mapping(List.of());
    /**
     * The segments that {@link #sync()} covers: all segments of the mapping except one that is being created. Segments
     * that were opened from files are added by {@link #beginWriting}.
     */
    private volatile List<Segment> finishedSegments = List.of();

    private volatile LongSupplier leaveFreeBytes = () -> 0;

    LlplMedium(HeapPath path, MediumKind kind) {
        this.path = path;
        this.kind = kind;
        this.log = new SyncedLogFile(path.log(), true);
        this.shutdownCheck = new ShutdownCheck(kind);
    }

    /**
     * Opens the segments that exist. Nothing is created, not even the directory, before the first {@link #grow}. PMDK
     * writes to every file that it opens, so the files are mapped privately, without PMDK, until {@link #beginWriting}.
     */
    public static LlplMedium open(HeapPath path) {
        Pmdk.require();
        return new LlplMedium(path, path.kind()).load();
    }

    /**
     * Opens the segment files as a {@link PrivateMedium}, and throws if a segment is missing or cannot be opened
     * intact.
     */
    public static Medium openPrivately(HeapPath path) {
        return PrivateMedium.open(path, segment -> 0, damage -> {
            throw damage;
        });
    }

    /**
     * Opens a stopped node's heap for a reader that must change no file. The arguments are those of {@link
     * PrivateMedium#open}. A device cannot be mapped privately, so recovery writes to a heap on a device.
     */
    public static Medium openToInspect(
            HeapPath path, ToIntFunction<Medium> firstExtentOf, Consumer<HeapException> findings) {
        return path.isDevice() ? open(path) : PrivateMedium.open(path, firstExtentOf, findings);
    }

    /**
     * Verifies the metadata that PMDK needs to open a segment file. {@link #openPrivately} does not use that metadata.
     */
    public static void verifyPoolMetadata(Path segment) {
        SegmentLabel.read(segment).verifyMetadata();
        PoolHeader.verify(segment);
    }

    @SuppressWarnings("GuardedBy") // Runs in open(), before another thread can see this object.
    private LlplMedium load() {
        try {
            if (path.isDevice()) {
                if (new Devdax(path.path()).holdsPool()) {
                    map(Segment.openDevice(path.path(), shutdownCheck));
                }
            } else if (Files.isDirectory(path.path())) {
                lock();
                path.segments().forEach(file -> map(Segment.examine(file)));
            }
            return this;
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Locks the heap's directory unless it is locked already, and returns the directory's descriptor. */
    @GuardedBy("this")
    private Linux.Descriptor lock() {
        if (lock == null) {
            lock = path.lock();
        }
        return lock;
    }

    private void map(Segment segment) {
        List<Segment> segments = new ArrayList<>(mapping.segments);
        segments.add(segment);
        mapping = new Mapping(segments);
    }

    @Override
    public MediumKind kind() {
        return kind;
    }

    @Override
    public String location() {
        return path.toString();
    }

    @Override
    public String placeOf(long address) {
        Mapping current = mapping;
        long extent = address >>> EXTENT_SHIFT;
        if (extent >= current.pointers.length) {
            return path.isDevice()
                    ? location()
                    : path.segment(current.segments.size()).toString();
        }
        Segment segment = current.owners[(int) extent];
        int first = current.firstExtents[current.segments.indexOf(segment)];
        return segment.file() + " at offset " + (segment.offsetOf((int) extent - first) + address % EXTENT_BYTES);
    }

    @Override
    public int[] firstExtents() {
        return mapping.firstExtents.clone();
    }

    @Override
    public int extents() {
        return mapping.pointers.length;
    }

    @Override
    public void beginWriting() {
        beginWriting(false);
    }

    @Override
    public synchronized void beginWriting(boolean closedCleanly) {
        if (path.isDevice()) {
            return;
        }
        List<Segment> segments = new ArrayList<>(mapping.segments);
        for (int number = 0; number < segments.size(); number++) {
            Segment examined = segments.get(number);
            if (!finishedSegments.contains(examined)) {
                segments.set(number, openForWriting(number, examined.file(), closedCleanly));
                mapping = new Mapping(List.copyOf(segments));
                examined.close();
            }
            if (kind == MediumKind.DAX) {
                // If the file is a recent copy, its data may not be on the medium yet, and flushing cache lines would
                // not write it there.
                Linux.sync(examined.file());
            }
        }
        finishedSegments = mapping.segments;
        finishedSegments.forEach(segment -> SegmentLabel.upgrade(segment.file()));
        // The previous process may have died after renaming a segment and before syncing the directory.
        Linux.sync(path.path());
    }

    /**
     * On {@code dax}, PMDK checks each file for bad blocks and for an unsafe shutdown. On another medium, the first file
     * suffices to tell whether the heap was moved from NVDIMMs without a drain.
     */
    private Segment openForWriting(int number, Path file, boolean closedCleanly) {
        return number == 0 || kind == MediumKind.DAX
                ? Segment.open(file, shutdownCheck, closedCleanly)
                : Segment.openWithoutPmdk(file);
    }

    @Override
    public synchronized void endWriting() {
        mapping.segments.forEach(segment -> segment.markClean(path.isDevice()));
    }

    @Override
    public long getLong(long address) {
        return NativeMemory.getLong(pointer(address, Long.BYTES));
    }

    @Override
    public void putLong(long address, long value) {
        NativeMemory.putLong(pointer(address, Long.BYTES), value);
    }

    @Override
    public void read(long address, byte[] into, int offset, int length) {
        NativeMemory.read(pointer(address, length), into, offset, length);
    }

    @Override
    public void write(long address, byte[] from, int offset, int length) {
        NativeMemory.write(pointer(address, length), from, offset, length);
    }

    @Override
    public void flush(long address, int length) {
        if (kind != MediumKind.FILE) {
            Pmdk.flush(pointer(address, length), length);
        }
    }

    @Override
    public void sync(long address, int length) {
        if (kind == MediumKind.FILE) {
            long pointer = pointer(address, length);
            Linux.syncMapping(owner(address).file(), pointer, length);
        }
    }

    @Override
    public void sync() {
        sync(done -> {});
    }

    /** Syncs in pieces, so that a sync of the log finds at most one piece ahead of it in the disk's queue. */
    @Override
    public void sync(DoubleConsumer progress) {
        if (kind != MediumKind.FILE) {
            return;
        }
        List<Segment> segments = finishedSegments;
        long totalBytes = segments.stream().mapToLong(Segment::sizeBytes).sum();
        long pieceBytes = Math.max(EXTENT_BYTES, (totalBytes / SYNC_PIECES) & -EXTENT_BYTES);
        long doneBytes = 0;
        for (Segment segment : segments) {
            for (long offset = 0; offset < segment.sizeBytes(); offset += pieceBytes) {
                long length = Math.min(pieceBytes, segment.sizeBytes() - offset);
                segment.sync(offset, length);
                doneBytes += length;
                progress.accept((double) doneBytes / totalBytes);
            }
        }
    }

    @Override
    public BitSet absentParts(int extent) {
        BitSet parts = new BitSet();
        if (kind == MediumKind.FILE) {
            long start = (long) extent << EXTENT_SHIFT;
            long pointer = mapping.pointers[extent];
            Linux.forEachAbsentPage(owner(start).file(), pointer, EXTENT_BYTES, page -> {
                // An extent does not begin at a page boundary, so a page can hold the ends of two parts.
                long first = Math.max(page - pointer, 0);
                long last = Math.min(page - pointer + Linux.PAGE_BYTES, EXTENT_BYTES) - 1;
                parts.set((int) (first / PART_BYTES), (int) (last / PART_BYTES) + 1);
            });
        }
        return parts;
    }

    @Override
    public void prefetch(long address, int length) {
        if (kind == MediumKind.FILE) {
            long pointer = mapping.pointers[(int) (address >>> EXTENT_SHIFT)] + address % EXTENT_BYTES;
            Linux.prefetch(owner(address).file(), pointer, length);
        }
    }

    @Override
    public long diskWaitsOfThread() {
        return Linux.majorFaultsOfThread(path.path());
    }

    @Override
    public void leaveFree(LongSupplier bytes) {
        leaveFreeBytes = bytes;
    }

    @Override
    public int extentsToCome(long limitBytes) {
        if (path.isDevice()) {
            return extents() > 0 ? 0 : Segment.extentsIn(limitBytes);
        }
        long room = roomBytes(limitBytes);
        int toCome = 0;
        for (int step = nextSegmentExtents(extents(), room, limitBytes);
                step > 0;
                step = nextSegmentExtents(extents() + toCome, room, limitBytes)) {
            toCome += step;
            room -= Segment.bytesFor(step);
        }
        return toCome;
    }

    @Override
    public synchronized boolean grow(long limitBytes, Runnable format) {
        if (!path.isDevice()) {
            return growByFile(limitBytes, format);
        }
        int extents = extentsToCome(limitBytes);
        if (extents > 0) {
            Segment.createDevice(path.path(), extents, shutdownCheck, segment -> mapAndFormat(segment, format));
        }
        return extents > 0;
    }

    @GuardedBy("this")
    private boolean growByFile(long limitBytes, Runnable format) {
        int number = mapping.segments.size();
        try {
            if (!Files.isDirectory(path.path())) {
                Files.createDirectories(path.path());
                Linux.sync(path.path().resolve(".."));
            }
            lock();
            Files.deleteIfExists(path.unfinishedSegment(number));
            int extents = nextSegmentExtents(extents(), roomBytes(limitBytes), limitBytes);
            if (extents > 0) {
                addSegment(number, extents, format);
            }
            return extents > 0;
        } catch (IOException e) {
            throw new HeapException("Cannot make " + path.segment(number) + ": " + e, e);
        }
    }

    @GuardedBy("this")
    private void addSegment(int number, int extents, Runnable format) throws IOException {
        Mapping before = mapping;
        Segment segment = null;
        try {
            segment = Segment.create(path.unfinishedSegment(number), extents, kind, shutdownCheck);
            if (kind != MediumKind.MEMORY && Linux.mapsDirectly(segment.file()) != (kind == MediumKind.DAX)) {
                throw path.mixed(segment.file(), kind != MediumKind.DAX);
            }
            mapAndFormat(segment, format);
            segment.publishAs(path.segment(number));
            lock().sync();
            finishedSegments = mapping.segments;
        } catch (IOException | RuntimeException | Error e) {
            mapping = before;
            if (segment != null) {
                segment.close();
            }
            try {
                Files.deleteIfExists(segment == null ? path.unfinishedSegment(number) : segment.file());
            } catch (IOException notDeleted) {
                // The next attempt replaces the file.
                e.addSuppressed(notDeleted);
            }
            throw e;
        }
    }

    private void mapAndFormat(Segment segment, Runnable format) {
        assert Thread.holdsLock(this);
        map(segment);
        format.run();
        if (kind == MediumKind.FILE) {
            segment.sync();
        }
    }

    /** Returns how many bytes new segments may take, given the limit and the free space of the file system. */
    private long roomBytes(long limitBytes) {
        long taken = mapping.segments.stream()
                .mapToLong(segment -> Segment.bytesFor(segment.extents()))
                .sum();
        // A segment that is being created has already taken its disk space, but is not in the mapping yet, so its size
        // still counts as usable.
        long usable = path.path().toFile().getUsableSpace()
                + path.unfinishedSegment(mapping.segments.size()).toFile().length();
        long room = usable - Math.max(SPARE_BYTES, leaveFreeBytes.getAsLong());
        if (taken == 0) {
            room = Math.max(room, Math.min(usable - SPARE_BYTES, FIRST_SEGMENT_BYTES));
        }
        return Math.max(0, Math.min(limitBytes - taken, room));
    }

    /**
     * Returns the number of extents for the next segment, or 0 if none fits. The segment takes all the remaining room
     * if it would otherwise leave too little for another segment.
     */
    private static int nextSegmentExtents(int extents, long roomBytes, long limitBytes) {
        int largest = Math.max(LARGEST_STEP_EXTENTS, Segment.extentsIn(limitBytes) / TARGET_SEGMENT_COUNT);
        int step = Math.min(Math.max(extents / 2, SMALLEST_STEP_EXTENTS), largest);
        int fitting = Segment.extentsIn(roomBytes);
        return fitting < step + SMALLEST_STEP_EXTENTS ? fitting : step;
    }

    @Override
    public LogFile log() {
        return path.isDevice() ? new NoLog(location()) : log;
    }

    @Override
    public synchronized void close() {
        List<Segment> segments = mapping.segments;
        mapping = new Mapping(List.of());
        finishedSegments = List.of();
        segments.forEach(Segment::close);
        log.close();
        if (lock != null) {
            lock.close();
            lock = null;
        }
    }

    /** Returns the native address of a range. Throws if the range is not within the usable part of one extent. */
    private long pointer(long address, int length) {
        long[] pointers = mapping.pointers;
        long extent = address >>> EXTENT_SHIFT;
        int offset = (int) address & (EXTENT_BYTES - 1);
        if (extent >= pointers.length || offset < EXTENT_HEAD_BYTES || length > EXTENT_BYTES - offset) {
            throw new HeapDamagedException(
                    location(), length + " bytes at address " + address + " lie outside the heap");
        }
        return pointers[(int) extent] + offset;
    }

    private Segment owner(long address) {
        return mapping.owners[(int) (address >>> EXTENT_SHIFT)];
    }

    /** The native address and the segment of each extent. Immutable: a change to the segments replaces the mapping. */
    private static final class Mapping {
        final List<Segment> segments;
        final int[] firstExtents;
        final long[] pointers;
        final Segment[] owners;

        Mapping(List<Segment> segments) {
            this.segments = segments;
            firstExtents = new int[segments.size()];
            pointers = new long[segments.stream().mapToInt(Segment::extents).sum()];
            owners = new Segment[pointers.length];
            int extent = 0;
            for (int number = 0; number < segments.size(); number++) {
                Segment segment = segments.get(number);
                firstExtents[number] = extent;
                for (int i = 0; i < segment.extents(); i++, extent++) {
                    pointers[extent] = segment.pointerTo(i);
                    owners[extent] = segment;
                }
            }
        }
    }
}
