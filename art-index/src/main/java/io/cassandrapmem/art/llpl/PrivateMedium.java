package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.LogFile;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.function.ToIntFunction;
import javax.annotation.concurrent.GuardedBy;
import org.jspecify.annotations.Nullable;

/**
 * A medium over whatever remains of a heap's files. It reads them without PMDK, and no store reaches them. Where a
 * segment is missing or truncated, a load throws {@link HeapDamagedException} and a store is ignored, so that journal
 * replay still reaches the other segments. A load from an unreadable sector also throws. The medium holds a file lock
 * on the heap for as long as it is open.
 *
 * <p>Any thread may load and store. Each load and store holds this object's monitor, which guards the file images. The
 * segment map and the directory lock are set by {@link #open}, and do not change until {@link #close}.
 */
public final class PrivateMedium implements Medium {
    /** The limit for the file contents that are cached in memory, not counting pages that were stored to. */
    private static final long CACHE_BYTES = 64 << 20;

    private final HeapPath path;
    private final SyncedLogFile log;
    /** The segments by the number of their first extent. */
    private final NavigableMap<Integer, SegmentRemains> segments = new TreeMap<>();

    private Linux.@Nullable Descriptor lock;
    /** The size of the unchanged pages that the file images hold in memory. */
    @GuardedBy("this")
    private long cachedBytes;

    private PrivateMedium(HeapPath path) {
        this.path = path;
        this.log = new SyncedLogFile(path.log(), false);
    }

    /**
     * Opens each segment whose position in the address space can be determined. If there are segment files but none can
     * be opened, throws the first damage found.
     *
     * @param firstExtentOf is given a medium that holds a single segment, and returns the number that the segment's
     *     first extent has in the heap. After a lost segment, there is no other way to know that number.
     * @param findings is called for each segment that is missing or damaged
     */
    public static Medium open(HeapPath path, ToIntFunction<Medium> firstExtentOf, Consumer<HeapException> findings) {
        PrivateMedium medium = new PrivateMedium(path);
        try {
            if (Files.isDirectory(path.path())) {
                medium.lock = path.lock();
                medium.openSegments(firstExtentOf, findings);
            }
            return medium;
        } catch (RuntimeException e) {
            medium.close();
            throw e;
        }
    }

    private void openSegments(ToIntFunction<Medium> firstExtentOf, Consumer<HeapException> findings) {
        NavigableMap<Integer, Path> files = path.presentSegments();
        List<HeapDamagedException> lost = new ArrayList<>();
        boolean afterGap = false;
        for (int number = 0; !files.isEmpty() && number <= files.lastKey(); number++) {
            try {
                if (!files.containsKey(number)) {
                    throw HeapPath.missing(path.segment(number));
                }
                SegmentRemains segment = SegmentRemains.open(path.segment(number), findings);
                segments.put(afterGap ? findFirstExtent(segment, firstExtentOf) : extents(), segment);
                afterGap = false;
            } catch (HeapDamagedException e) {
                lost.add(e);
                afterGap = true;
            }
        }
        if (segments.isEmpty() && !lost.isEmpty()) {
            throw lost.get(0);
        }
        lost.forEach(findings);
    }

    /** Returns the number of the first extent of a segment that follows a gap. Closes the segment if it is damaged. */
    private int findFirstExtent(SegmentRemains segment, ToIntFunction<Medium> firstExtentOf) {
        PrivateMedium singleSegment = new PrivateMedium(path);
        singleSegment.segments.put(0, segment);
        try {
            int first = firstExtentOf.applyAsInt(singleSegment);
            if (first < extents()) {
                throw new HeapDamagedException(segment.image.file.toString(), "it claims the place of another segment");
            }
            return first;
        } catch (HeapDamagedException e) {
            segment.close();
            throw e;
        }
    }

    @Override
    public MediumKind kind() {
        return MediumKind.MEMORY;
    }

    @Override
    public String location() {
        return path.toString();
    }

    @Override
    public String placeOf(long address) {
        Map.Entry<Integer, SegmentRemains> owner = segments.floorEntry(extentOf(address));
        if (owner == null) {
            return path.segment(0).toString();
        }
        SegmentRemains segment = owner.getValue();
        int extent = extentOf(address) - owner.getKey();
        return extent < segment.extents()
                ? segment.image.file + " at offset " + (segment.offsetOf(extent) + address % EXTENT_BYTES)
                : path.segmentAfter(segment.image.file).toString();
    }

    @Override
    public int[] firstExtents() {
        return segments.keySet().stream().mapToInt(Integer::intValue).toArray();
    }

    @Override
    public int extents() {
        return segments.isEmpty()
                ? 0
                : segments.lastKey() + segments.lastEntry().getValue().extents();
    }

    @Override
    public long getLong(long address) {
        long[] word = new long[1];
        load(address, Long.BYTES, (image, at) -> word[0] = image.getLong(at));
        return word[0];
    }

    @Override
    public void read(long address, byte[] into, int offset, int length) {
        load(address, length, (image, at) -> image.read(at, into, offset, length));
    }

    @Override
    public void putLong(long address, long value) {
        access(address, Long.BYTES, (image, at) -> image.putLong(at, value));
    }

    @Override
    public void write(long address, byte[] from, int offset, int length) {
        access(address, length, (image, at) -> image.write(at, from, offset, length));
    }

    @Override
    public void beginWriting() {
        throw new HeapException("The heap in " + path + " is open only to be read.");
    }

    @Override
    public void flush(long address, int length) {
        // Stores to this medium never become durable.
    }

    @Override
    public void sync(long address, int length) {
        // Stores to this medium never become durable.
    }

    @Override
    public void sync() {
        // Stores to this medium never become durable.
    }

    @Override
    public int extentsToCome(long limitBytes) {
        return 0;
    }

    @Override
    public boolean grow(long limitBytes, Runnable format) {
        return false;
    }

    @Override
    public LogFile log() {
        return log;
    }

    @Override
    public synchronized void close() {
        segments.values().forEach(SegmentRemains::close);
        segments.clear();
        log.close();
        if (lock != null) {
            lock.close();
            lock = null;
        }
    }

    private void load(long address, int length, ObjLongConsumer<FileImage> load) {
        if (!access(address, length, load)) {
            // The offset is omitted, so that all losses from one file have the same message and count as one finding.
            throw new HeapDamagedException(
                    placeOf(address).replaceFirst(" at offset \\d+$", ""), "blocks in use are not there");
        }
    }

    /**
     * Calls {@code action} with the file image and the file offset that hold a range of addresses.
     *
     * @return false, without calling {@code action}, if no segment file holds the range
     */
    private synchronized boolean access(long address, int length, ObjLongConsumer<FileImage> action) {
        Map.Entry<Integer, SegmentRemains> owner = segments.floorEntry(extentOf(address));
        int offset = (int) address & (EXTENT_BYTES - 1);
        if (owner == null || offset < EXTENT_HEAD_BYTES || length > EXTENT_BYTES - offset) {
            return false;
        }
        SegmentRemains segment = owner.getValue();
        int extent = extentOf(address) - owner.getKey();
        if (!segment.holds(extent, offset + length)) {
            return false;
        }
        if (cachedBytes > CACHE_BYTES) {
            segments.values().forEach(each -> each.image.dropUnchanged());
            cachedBytes = 0;
        }
        long before = segment.image.unchangedBytes();
        action.accept(segment.image, segment.offsetOf(extent) + offset);
        cachedBytes += segment.image.unchangedBytes() - before;
        return true;
    }

    private static int extentOf(long address) {
        return (int) Math.min(address >>> EXTENT_SHIFT, Integer.MAX_VALUE);
    }
}
