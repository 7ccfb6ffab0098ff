package io.cassandrapmem.art.medium;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A medium on the Java heap, for a scratch heap that leaves no file behind. Each extent is a segment of its own.
 *
 * <p>Not thread-safe: open the heap without threads, and use it from one thread.
 */
public final class ArrayMedium implements Medium {
    private static final String LOCATION = "the Java heap";

    private final List<ByteBuffer> extents = new ArrayList<>();

    @Override
    public MediumKind kind() {
        return MediumKind.MEMORY;
    }

    @Override
    public String location() {
        return LOCATION;
    }

    @Override
    public String placeOf(long address) {
        return LOCATION + " at " + address;
    }

    @Override
    public int[] firstExtents() {
        return IntStream.range(0, extents()).toArray();
    }

    @Override
    public int extents() {
        return extents.size();
    }

    @Override
    public long getLong(long address) {
        return extentOf(address).getLong(offsetOf(address));
    }

    @Override
    public void putLong(long address, long value) {
        extentOf(address).putLong(offsetOf(address), value);
    }

    @Override
    public void read(long address, byte[] into, int offset, int length) {
        extentOf(address).position(offsetOf(address)).get(into, offset, length);
    }

    @Override
    public void write(long address, byte[] from, int offset, int length) {
        extentOf(address).position(offsetOf(address)).put(from, offset, length);
    }

    private ByteBuffer extentOf(long address) {
        return extents.get((int) (address >>> EXTENT_SHIFT));
    }

    private static int offsetOf(long address) {
        return (int) (address % EXTENT_BYTES);
    }

    @Override
    public int extentsToCome(long limitBytes) {
        return (int) Math.max(0, limitBytes / EXTENT_BYTES - extents());
    }

    @Override
    public boolean grow(long limitBytes, Runnable format) {
        if (extentsToCome(limitBytes) == 0) {
            return false;
        }
        extents.add(ByteBuffer.allocate(EXTENT_BYTES).order(ByteOrder.LITTLE_ENDIAN));
        format.run();
        return true;
    }

    @Override
    public LogFile log() {
        return new NoLog(LOCATION);
    }

    @Override
    public void beginWriting() {}

    @Override
    public void flush(long address, int length) {}

    @Override
    public void sync(long address, int length) {}

    @Override
    public void sync() {}

    @Override
    public void close() {
        extents.clear();
    }
}
