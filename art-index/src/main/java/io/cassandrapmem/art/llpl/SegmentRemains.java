package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import java.nio.file.Path;
import java.util.function.Consumer;

/** What can be read of a segment file without PMDK, also if it is cut short or has lost its label. */
final class SegmentRemains implements AutoCloseable {
    /** The extent list lies among PMDK's small allocations, near the start of the file. */
    private static final long LIST_SEARCH_BYTES = 10 << 20;

    final FileImage image;
    private final long[] extentOffsets;

    private SegmentRemains(FileImage image, long[] extentOffsets) {
        this.image = image;
        this.extentOffsets = extentOffsets;
    }

    /**
     * @param findings hears of a label that cannot be read
     * @throws HeapDamagedException if the file's extents cannot be found
     */
    static SegmentRemains open(Path file, Consumer<HeapException> findings) {
        long length = file.toFile().length();
        if (length == 0) {
            throw new HeapDamagedException(file.toString(), "the file is empty");
        }
        FileImage image = new FileImage(file, length);
        try {
            return new SegmentRemains(image, findExtents(image, findings));
        } catch (RuntimeException e) {
            image.close();
            throw e;
        }
    }

    private static long[] findExtents(FileImage image, Consumer<HeapException> findings) {
        try {
            return ExtentList.require(
                    image.file, image::getLong, image.sizeBytes, SegmentLabel.read(image.file).listOffset);
        } catch (HeapDamagedException damage) {
            for (long offset = Long.BYTES;
                    offset < Math.min(image.sizeBytes, LIST_SEARCH_BYTES);
                    offset += Long.BYTES) {
                long[] list = ExtentList.read(at -> wordOrZero(image, at), image.sizeBytes, offset);
                if (list.length > 0) {
                    findings.accept(damage);
                    return list;
                }
            }
            throw damage;
        }
    }

    /** No list has a zero in it, so the search passes over a bad sector. */
    private static long wordOrZero(FileImage image, long offset) {
        try {
            return image.getLong(offset);
        } catch (HeapDamagedException badSector) {
            return 0;
        }
    }

    int extents() {
        return extentOffsets.length;
    }

    long offsetOf(int extent) {
        return extentOffsets[extent];
    }

    /** Whether the file reaches so far into an extent. */
    boolean holds(int extent, int bytes) {
        return extent < extentOffsets.length && extentOffsets[extent] + bytes <= image.sizeBytes;
    }

    @Override
    public void close() {
        image.close();
    }
}
