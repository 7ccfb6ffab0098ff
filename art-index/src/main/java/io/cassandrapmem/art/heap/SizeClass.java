package io.cassandrapmem.art.heap;

import java.util.stream.IntStream;

/**
 * The sizes that blocks come in. Small sizes are 16 bytes apart, and larger sizes are a 16th to an 8th of the size
 * apart. Each size is the largest that still fits the same number of blocks in a page. So little space is lost, either
 * by rounding a block up or at the end of a page.
 */
final class SizeClass {
    static final int GRAIN_BYTES = 16;
    static final int MAX_BYTES = 4096;
    private static final int MIN_BYTES = 32;

    private static final int[] BYTES = sizes();
    private static final byte[] BY_GRAINS = new byte[MAX_BYTES / GRAIN_BYTES + 1];
    static final int COUNT = BYTES.length;

    static {
        int sizeClass = 0;
        for (int grains = 0; grains < BY_GRAINS.length; grains++) {
            if (grains * GRAIN_BYTES > BYTES[sizeClass]) {
                sizeClass++;
            }
            BY_GRAINS[grains] = (byte) sizeClass;
        }
    }

    private SizeClass() {}

    /** Returns the smallest size class whose blocks have at least this many bytes. */
    static int forLength(int bytes) {
        return BY_GRAINS[(bytes + GRAIN_BYTES - 1) / GRAIN_BYTES];
    }

    static int bytes(int sizeClass) {
        return BYTES[sizeClass];
    }

    static int blocksPerPage(int sizeClass) {
        return Layout.PAGE_BYTES / BYTES[sizeClass];
    }

    static int bitmapWords(int sizeClass) {
        return (blocksPerPage(sizeClass) + Layout.BLOCKS_PER_WORD - 1) / Layout.BLOCKS_PER_WORD;
    }

    private static int[] sizes() {
        IntStream.Builder sizes = IntStream.builder();
        int size = 0;
        while (size < MAX_BYTES) {
            int least = Math.max(MIN_BYTES, size + Math.max(GRAIN_BYTES, size / 16 / GRAIN_BYTES * GRAIN_BYTES));
            size = Layout.PAGE_BYTES / (Layout.PAGE_BYTES / least) / GRAIN_BYTES * GRAIN_BYTES;
            sizes.add(size);
        }
        return sizes.build().toArray();
    }
}
