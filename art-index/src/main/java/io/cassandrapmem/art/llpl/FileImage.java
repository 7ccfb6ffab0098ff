package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import java.nio.file.Path;
import java.util.BitSet;
import org.agrona.collections.LongHashSet;

/**
 * A file's bytes, read on demand with {@code pread} into memory of this process. Unlike a load from a mapping, a read of a bad
 * sector or a poisoned line then fails with an ordinary error, and costs only that sector. No store reaches the file.
 *
 * <p>Pages that were stored to are kept. The others are dropped together when there are too many. Not safe for several threads.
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

    /** What {@link #dropUnchanged} would give back. */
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

    /** A bad sector stays bad, because the rest of it is still unknown. */
    private long writable(long offset, int length) {
        load(offset, length);
        for (int page = pageOf(offset); page <= pageOf(offset + length - 1); page++) {
            unchangedPages -= changed.get(page) ? 0 : 1;
            changed.set(page);
        }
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
