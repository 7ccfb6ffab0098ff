package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.util.BitSet;
import java.util.concurrent.TimeUnit;

/**
 * Tracks whether a heap is <b>cached</b>: whether its blocks are in memory, so that a read need not wait for a disk.
 * Only a heap on a file can be anything else.
 *
 * <p>The kernel may evict a page at any time and gives no notice. So the verdict is an estimate with two sources. Each
 * {@link #sample} asks the kernel about the pages in use in some extents, and starts to read the absent ones if the
 * heap is small enough to stay in memory. A reader that has met a disk reports it with {@link #noteRead}, which makes
 * the heap count as not cached until the next sample.
 *
 * <p>Thread-safe. Only the thread that runs {@link Heap#tidy} takes samples, under the heap's monitor.
 */
public final class CacheWatch {
    /** A sample covers a heap of up to 1 GiB completely, and takes a few milliseconds. */
    private static final int SAMPLED_EXTENTS = 256;
    /** A sample starts to read at most 64 MiB. */
    private static final int PREFETCHED_PAGES = 2048;
    /** A read that is quicker than this has not waited for a disk. */
    private static final long SLOW_READ_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private final Medium medium;
    private final boolean isOnDisk;
    /** Each thread's count of waits for a disk, as of the thread's latest slow read. */
    private final ThreadLocal<long[]> knownDiskWaits = ThreadLocal.withInitial(() -> new long[1]);

    private volatile boolean isCached;
    private int samples;

    CacheWatch(Medium medium) {
        assert Medium.PART_BYTES == Layout.PAGE_BYTES;
        this.medium = medium;
        this.isOnDisk = medium.kind() == MediumKind.FILE;
        this.isCached = !isOnDisk;
    }

    public boolean isCached() {
        return isCached;
    }

    /** Reports that the calling thread has just read from the heap, starting at this {@link System#nanoTime}. */
    public void noteRead(long startNanos) {
        if (isOnDisk && System.nanoTime() - startNanos >= SLOW_READ_NANOS) {
            long[] known = knownDiskWaits.get();
            long waits = medium.diskWaitsOfThread();
            if (waits != known[0]) {
                known[0] = waits;
                isCached = false;
            }
        }
    }

    /**
     * Examines every nth extent, beginning at a different one each time.
     *
     * @param extents the number of extents in use
     * @param mayPrefetch whether absent pages may be read into memory
     */
    void sample(int extents, boolean mayPrefetch) {
        if (!isOnDisk) {
            return;
        }
        int stride = (extents + SAMPLED_EXTENTS - 1) / SAMPLED_EXTENTS;
        int mostPages = mayPrefetch ? PREFETCHED_PAGES : 1;
        int absentPages = 0;
        for (int extent = Math.floorMod(samples++, stride);
                extent < extents && absentPages < mostPages;
                extent += stride) {
            BitSet absent = absentPagesInUse(extent);
            absentPages += absent.cardinality();
            if (mayPrefetch) {
                long start = Layout.extent(extent);
                absent.stream().forEach(page -> medium.prefetch(start + Layout.page(page), Layout.PAGE_BYTES));
            }
        }
        isCached = absentPages == 0;
    }

    /** Returns the pages by their number within the extent. A page with a damaged directory word counts as free. */
    private BitSet absentPagesInUse(int extent) {
        BitSet absent = medium.absentParts(extent);
        for (int page = absent.nextSetBit(0); page >= 0; page = absent.nextSetBit(page + 1)) {
            long word = Layout.directoryWord(extent * Layout.PAGES_PER_EXTENT + page);
            if (CheckedWord.tryLoad(medium, word).orElse(0) == 0) {
                absent.clear(page);
            }
        }
        return absent;
    }
}
