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
import org.jspecify.annotations.Nullable;

/**
 * What is there of a heap's files, read without PMDK and so that no store reaches them. Where a segment is missing, cut short
 * or unreadable, a load is damage and a store is dropped, so that a replay still reaches the rest. It locks the heap while it
 * is open. Each access holds this object's monitor.
 */
public final class PrivateMedium implements Medium {
    /** How much of the files is kept in memory, besides what was stored to. */
    private static final long CACHE_BYTES = 64 << 20;

    private final HeapPath path;
    private final SyncedLogFile log;
    /** By their first extent. */
    private final NavigableMap<Integer, SegmentRemains> segments = new TreeMap<>();

    private Linux.@Nullable Descriptor lock;
    private long cachedBytes;

    private PrivateMedium(HeapPath path) {
        this.path = path;
        this.log = new SyncedLogFile(path.log(), false);
    }

    /**
     * Opens the segments that can be placed.
     *
     * @param firstExtentOf asks a medium of one segment where that belongs, which after a gap nothing else can tell
     * @param findings hears of each segment that is not whole. If none can be placed, the first damage is thrown.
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
                segments.put(afterGap ? place(segment, firstExtentOf) : extents(), segment);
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

    private int place(SegmentRemains segment, ToIntFunction<Medium> firstExtentOf) {
        PrivateMedium alone = new PrivateMedium(path);
        alone.segments.put(0, segment);
        try {
            int first = firstExtentOf.applyAsInt(alone);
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
        // No store is to last.
    }

    @Override
    public void sync(long address, int length) {
        // No store is to last.
    }

    @Override
    public void sync() {
        // No store is to last.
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
            // Without the offset, so that all that is lost with one file is one finding.
            throw new HeapDamagedException(
                    placeOf(address).replaceFirst(" at offset \\d+$", ""), "blocks in use are not there");
        }
    }

    /** Gives an action the file and the offset of some bytes. Returns false if they are not there. */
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
