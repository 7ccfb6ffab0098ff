package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import java.nio.file.Path;
import java.util.function.Consumer;

/**
 * The readable part of a segment file, accessed without PMDK. The file may be truncated or may have lost its label.
 *
 * <p>Not thread-safe, because its {@link FileImage} is not.
 */
final class SegmentRemains implements AutoCloseable {
    /**
     * How far to search for the extent list if the label does not lead to it. The list is among PMDK's small
     * allocations, near the start of the file.
     */
    private static final long LIST_SEARCH_BYTES = 10 << 20;

    final FileImage image;
    private final long[] extentOffsets;

    private SegmentRemains(FileImage image, long[] extentOffsets) {
        this.image = image;
        this.extentOffsets = extentOffsets;
    }

    /**
     * @param findings is called if the label does not lead to the extent list, but a search finds the list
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

    /**
     * Returns 0 for a word in a bad sector. The count and the offsets in an extent list are never 0, so the search
     * skips the sector.
     */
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

    /** Returns whether the file contains the first {@code bytes} bytes of an extent. */
    boolean holds(int extent, int bytes) {
        return extent < extentOffsets.length && extentOffsets[extent] + bytes <= image.sizeBytes;
    }

    @Override
    public void close() {
        image.close();
    }
}
