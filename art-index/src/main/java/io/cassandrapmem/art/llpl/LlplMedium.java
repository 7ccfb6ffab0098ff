package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.LogFile;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The medium of a real heap: its segments' extents, laid end to end. It locks the heap for as long as it is open.
 *
 * <p>Loads, stores and syncs take no lock. Whatever replaces the mapping holds this object's monitor. A segment in the making
 * can be addressed, but only the thread that makes it touches it, so that a failed growth can unmap it.
 */
public final class LlplMedium implements Medium {
    /** Segments grow with the heap: small ones are quick to make, and few are quick to open. */
    private static final int SMALLEST_STEP_EXTENTS = 32;

    private static final int LARGEST_STEP_EXTENTS = 256;
    private static final int MOST_SEGMENTS = 512;
    /** Left free on the file system for everything that is not a segment. */
    private static final long SPARE_BYTES = 1 << 20;
    /** A first segment may have this size even if that leaves less free than was asked. */
    private static final long FIRST_SEGMENT_BYTES = 32 << 20;

    private final HeapPath path;
    private final MediumKind kind;
    private final SyncedLogFile log;
    private final ShutdownCheck shutdownCheck;
    private Linux.@Nullable Descriptor lock;
    private volatile Mapping mapping = new Mapping(List.of());
    /** Those of the mapping, without one in the making. */
    private volatile List<Segment> finished = List.of();

    private volatile LongSupplier leaveFreeBytes = () -> 0;

    private LlplMedium(HeapPath path, MediumKind kind) {
        this.path = path;
        this.kind = kind;
        this.log = new SyncedLogFile(path.log(), true);
        this.shutdownCheck = new ShutdownCheck(kind);
    }

    /**
     * Opens the segments that exist. Nothing is made, not even the directory, before the first {@link #grow}. PMDK writes
     * to every file that it opens, so until {@link #beginWriting} they are mapped privately.
     */
    public static LlplMedium open(HeapPath path) {
        Pmdk.require();
        return new LlplMedium(path, path.kind()).load();
    }

    /** Opens whole segment files as a {@link PrivateMedium}. */
    public static Medium openPrivately(HeapPath path) {
        return PrivateMedium.open(path, segment -> 0, damage -> {
            throw damage;
        });
    }

    /** Checks the metadata that PMDK needs to open a segment file, which {@link #openPrivately} does without. */
    public static void verifyPoolMetadata(Path segment) {
        SegmentLabel.read(segment).verifySeal();
        PoolHeader.verify(segment);
    }

    private LlplMedium load() {
        try {
            if (path.isDevice()) {
                Segment.openDevice(path.path(), shutdownCheck).ifPresent(this::map);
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

    /** Returns the descriptor of the directory. */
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
            if (examined.isPrivate()) {
                segments.set(number, Segment.open(examined.file(), shutdownCheck, closedCleanly));
                mapping = new Mapping(List.copyOf(segments));
                examined.close();
            }
            if (kind == MediumKind.DAX) {
                // A copy may not have reached the medium yet, and no flush would take it there.
                Linux.sync(examined.file());
            }
        }
        finished = mapping.segments;
        finished.forEach(segment -> SegmentLabel.upgrade(segment.file()));
        // The last process may have died between naming a segment and syncing the name.
        Linux.sync(path.path());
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
            long pointer = pointer(address, length);
            owner(address).flush(pointer, length);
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
        if (kind == MediumKind.FILE) {
            finished.forEach(Segment::sync);
        }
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
        long room = room(limitBytes);
        int toCome = 0;
        for (int step = step(extents(), room, limitBytes);
                step > 0;
                step = step(extents() + toCome, room, limitBytes)) {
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

    private boolean growByFile(long limitBytes, Runnable format) {
        int number = mapping.segments.size();
        try {
            if (!Files.isDirectory(path.path())) {
                Files.createDirectories(path.path());
                Linux.sync(path.path().resolve(".."));
            }
            lock();
            Files.deleteIfExists(path.unfinishedSegment(number));
            int extents = step(extents(), room(limitBytes), limitBytes);
            if (extents > 0) {
                addSegment(number, extents, format);
            }
            return extents > 0;
        } catch (IOException e) {
            throw new HeapException("Cannot make " + path.segment(number) + ": " + e, e);
        }
    }

    private void addSegment(int number, int extents, Runnable format) throws IOException {
        Mapping before = mapping;
        Segment segment = null;
        try {
            segment = Segment.create(path.unfinishedSegment(number), extents, shutdownCheck);
            if (kind != MediumKind.MEMORY && Linux.mapsDirectly(segment.file()) != (kind == MediumKind.DAX)) {
                throw path.mixed(segment.file(), kind != MediumKind.DAX);
            }
            mapAndFormat(segment, format);
            segment.publishAs(path.segment(number));
            lock().sync();
            finished = mapping.segments;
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
        map(segment);
        format.run();
        if (kind == MediumKind.FILE) {
            segment.sync();
        }
    }

    private long room(long limitBytes) {
        long taken = mapping.segments.stream()
                .mapToLong(segment -> Segment.bytesFor(segment.extents()))
                .sum();
        // A segment that is being made has taken its space already, and is still to come.
        long usable = path.path().toFile().getUsableSpace()
                + path.unfinishedSegment(mapping.segments.size()).toFile().length();
        long room = usable - Math.max(SPARE_BYTES, leaveFreeBytes.getAsLong());
        if (taken == 0) {
            room = Math.max(room, Math.min(usable - SPARE_BYTES, FIRST_SEGMENT_BYTES));
        }
        return Math.max(0, Math.min(limitBytes - taken, room));
    }

    /** The size of the next segment. It takes all the room rather than leave too little for another. */
    private static int step(int extents, long roomBytes, long limitBytes) {
        int largest = Math.max(LARGEST_STEP_EXTENTS, Segment.extentsIn(limitBytes) / MOST_SEGMENTS);
        int step = Math.min(Math.max(extents / 2, SMALLEST_STEP_EXTENTS), largest);
        int fitting = Segment.extentsIn(roomBytes);
        return fitting < step + SMALLEST_STEP_EXTENTS ? fitting : step;
    }

    @Override
    public LogFile log() {
        return log;
    }

    @Override
    public synchronized void close() {
        List<Segment> segments = mapping.segments;
        mapping = new Mapping(List.of());
        finished = List.of();
        segments.forEach(Segment::close);
        log.close();
        if (lock != null) {
            lock.close();
            lock = null;
        }
    }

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

    /** Immutable, and replaced whole when a segment is added. */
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
