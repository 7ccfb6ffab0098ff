package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import java.nio.file.Path;
import java.util.BitSet;
import org.agrona.collections.LongHashSet;

/**
 * A private copy of a file in native memory, filled on demand with {@code pread}. Unlike a load from a mapping, a read
 * of a bad sector or a poisoned cache line then fails with an ordinary error, and only that sector is lost. No store
 * reaches the file.
 *
 * <p>A page that has been stored to stays in memory. {@link #dropUnchanged} releases all other pages. Every changed
 * page is loaded, and {@link #unchangedPages} counts the loaded pages that are not changed.
 *
 * <p>Not thread-safe: once a {@link PrivateMedium} is open, its monitor guards its images.
 */
final class FileImage implements AutoCloseable {
    private static final int PAGE_BYTES = 4096;
    private static final int SECTOR_BYTES = 512;

    final Path file;
    final long sizeBytes;

    private final Linux.Descriptor descriptor;
    private final long base;
    private final BitSet loaded = new BitSet();
    private final BitSet changed = new BitSet();
    private final LongHashSet badSectors = new LongHashSet();
    private int unchangedPages;

    /** The file must not be empty. */
    FileImage(Path file, long sizeBytes) {
        this.file = file;
        assert sizeBytes > 0 : "empty file";
        this.sizeBytes = sizeBytes;
        this.descriptor = Linux.open(file);
        try {
            this.base = Linux.reserve(file, sizeBytes);
        } catch (RuntimeException e) {
            descriptor.close();
            throw e;
        }
    }

    long getLong(long offset) {
        return NativeMemory.getLong(readable(offset, Long.BYTES));
    }

    void read(long offset, byte[] into, int intoOffset, int length) {
        NativeMemory.read(readable(offset, length), into, intoOffset, length);
    }

    void putLong(long offset, long value) {
        NativeMemory.putLong(writable(offset, Long.BYTES), value);
    }

    void write(long offset, byte[] from, int fromOffset, int length) {
        NativeMemory.write(writable(offset, length), from, fromOffset, length);
    }

    /** Returns how much memory {@link #dropUnchanged} would release. */
    long unchangedBytes() {
        return (long) unchangedPages * PAGE_BYTES;
    }

    void dropUnchanged() {
        for (int start = changed.nextClearBit(0); start < loaded.length(); ) {
            int nextChanged = changed.nextSetBit(start);
            int end = nextChanged < 0 ? loaded.length() : nextChanged;
            Linux.discard(file, base + (long) start * PAGE_BYTES, (long) (end - start) * PAGE_BYTES);
            start = changed.nextClearBit(end);
        }
        loaded.and(changed);
        unchangedPages = 0;
    }

    /** Loads a range and returns its native address. Throws if the range overlaps a bad sector. */
    private long readable(long offset, int length) {
        load(offset, length);
        for (long sector = offset / SECTOR_BYTES;
                !badSectors.isEmpty() && sector * SECTOR_BYTES < offset + length;
                sector++) {
            if (badSectors.contains(sector)) {
                throw new HeapDamagedException(
                        file + " at offset " + sector * SECTOR_BYTES,
                        "the device cannot read it (a memory or I/O error)");
            }
        }
        return base + offset;
    }

    /**
     * Loads a range, marks it as changed, and returns its native address. A bad sector stays bad after a store, because
     * its other bytes are still unknown.
     */
    private long writable(long offset, int length) {
        load(offset, length);
        for (int page = pageOf(offset); page <= pageOf(offset + length - 1); page++) {
            unchangedPages -= changed.get(page) ? 0 : 1;
            changed.set(page);
        }
        assert unchangedPages >= 0 : "a changed page was not loaded";
        return base + offset;
    }

    private void load(long offset, int length) {
        for (int page = pageOf(offset); page <= pageOf(offset + length - 1); page++) {
            if (!loaded.get(page)) {
                long start = (long) page * PAGE_BYTES;
                if (!fill(start, PAGE_BYTES)) {
                    fillBySectors(start);
                }
                loaded.set(page);
                unchangedPages++;
            }
        }
    }

    private void fillBySectors(long pageStart) {
        for (long start = pageStart; start < Math.min(pageStart + PAGE_BYTES, sizeBytes); start += SECTOR_BYTES) {
            if (!badSectors.contains(start / SECTOR_BYTES) && !fill(start, SECTOR_BYTES)) {
                badSectors.add(start / SECTOR_BYTES);
            }
        }
    }

    /** Reads a range of the file into the image. Returns false if the device cannot read all of it. */
    private boolean fill(long offset, int length) {
        return descriptor.tryRead(offset, base + offset, Math.min(length, sizeBytes - offset));
    }

    private static int pageOf(long offset) {
        return (int) (offset / PAGE_BYTES);
    }

    @Override
    public void close() {
        try (descriptor) {
            Linux.unmap(file, base, sizeBytes);
        }
    }
}
