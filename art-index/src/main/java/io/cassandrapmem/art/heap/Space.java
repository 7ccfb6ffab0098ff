package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.medium.Medium;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import javax.annotation.concurrent.GuardedBy;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Manages a heap's pages: formats new segments, assigns existing pages to their shards or to the pool, and finds more
 * pages when the pool runs out. After a failed growth, the heap assumes that it cannot grow until {@link #tidy} has
 * retried successfully.
 *
 * <p>Thread-safe. Growth runs on a background thread, or on a committing thread that holds its shard's lock. Both
 * growth and the advance of the trust counter hold this object's monitor, so the counter never advances while a segment
 * is being formatted. No shard's lock is taken under the monitor.
 */
final class Space implements PagePool.Supply {
    private static final Logger LOG = LoggerFactory.getLogger(Space.class);
    /**
     * How long a commit that finds the heap full keeps trying to release freed blocks, which readers may still pin, or
     * whose shards other writers may have locked.
     */
    private static final int WAIT_WHEN_FULL_MILLIS = 50;

    final PagePool pool;
    final PageLists lists = new PageLists();

    private final Medium medium;
    private final IdentityCheck identityCheck;
    private final FailStop failStop;
    private final List<Shard> shards;
    private final int shardCount;
    private final BackgroundTask grower;
    private final LastFailure lastGrowthFailure;
    private volatile long limitBytes;
    /** The number of extents in use, excluding a segment that is being added. Written under the monitor. */
    private volatile int extents;

    /** The latest estimate of how many extents growth can still add. Written and read without the monitor. */
    private volatile int extentsToCome;

    Space(
            Medium medium,
            IdentityCheck identityCheck,
            FailStop failStop,
            List<Shard> shards,
            int shardCount,
            long limitBytes,
            Executor background) {
        this.medium = medium;
        this.identityCheck = identityCheck;
        this.failStop = failStop;
        this.shards = shards;
        this.shardCount = shardCount;
        this.limitBytes = limitBytes;
        this.pool = new PagePool(shardCount, this);
        this.grower = new BackgroundTask("grow " + medium.location(), background, this::growIfLow);
        this.lastGrowthFailure = new LastFailure("add a segment to " + medium.location());
    }

    /** Makes the first segment of a new heap. */
    static void create(Medium medium, IdentityCheck identityCheck, int shardCount, long limitBytes) {
        boolean made = medium.grow(limitBytes, () -> {
            format(medium, identityCheck, 0);
            zero(medium, Layout.SHARDS, Layout.SUPERBLOCK_BYTES);
            CheckedWord.store(medium, Layout.SHARDS, shardCount);
            medium.flush(Layout.SHARDS, Layout.SUPERBLOCK_BYTES);
        });
        if (!made) {
            throw new HeapException("There is no room for a heap in " + medium.location()
                    + ". Free space on its file system, or name another directory.");
        }
    }

    private static void format(Medium medium, IdentityCheck identityCheck, int firstExtent) {
        identityCheck.writeSegmentIdentity(firstExtent);
        for (int extent = firstExtent; extent < medium.extents(); extent++) {
            zero(medium, Layout.extent(extent) + Layout.DIRECTORY, Layout.BITMAPS_END - Layout.DIRECTORY);
            medium.flush(
                    Layout.extent(extent) + Medium.EXTENT_HEAD_BYTES, Layout.BITMAPS_END - Medium.EXTENT_HEAD_BYTES);
        }
    }

    private static void zero(Medium medium, long start, int length) {
        for (long address = start; address < start + length; address += Long.BYTES) {
            CheckedWord.store(medium, address, 0);
        }
    }

    /**
     * Puts into use the extents that this object does not know yet: all extents at an open, or the new segment's after
     * a growth. Records the number of extents in the superblock, marks the segments as open, advances the trust
     * counter, and then assigns each page.
     */
    synchronized void registerNewExtents() {
        int known = extents;
        lists.ensureCapacity(medium.extents());
        CheckedWord.persist(medium, Layout.EXTENTS, medium.extents());
        SuperblockCopy.markOpen(medium, known);
        identityCheck.advance();
        for (int page = known * Layout.PAGES_PER_EXTENT; page < medium.extents() * Layout.PAGES_PER_EXTENT; page++) {
            if (Layout.holdsBlocks(page, shardCount)) {
                assignPage(page);
            }
        }
        extents = medium.extents();
    }

    /**
     * Gives a page to the pool if it is free, or else to the shard that owns it. Owned pages occur only while the heap
     * opens, before other threads can see the shards, so the shard's lock is not needed.
     */
    @GuardedBy("this")
    private void assignPage(int page) {
        pool.countPage();
        long entry;
        try {
            entry = CheckedWord.load(medium, Layout.directoryWord(page));
        } catch (HeapDamagedException e) {
            LOG.error("One page stays readable, but out of use. {}", e.getMessage());
            return;
        }
        if (entry == 0) {
            pool.give(page);
        } else {
            shards.get(Layout.shardOf(entry)).allocator.adopt(page, Layout.sizeClassOf(entry));
        }
    }

    /** Advances the trust counter. Returns why the witness could not be written, or empty if it was written. */
    synchronized Optional<String> advanceTrustCounter() {
        failStop.guard(identityCheck::advance);
        return identityCheck.witnessFailure();
    }

    /** Marks the segments as closed. {@link FailStop#shutDown} must have been called, so that no growth can follow. */
    synchronized void endWriting() {
        assert failStop.isShutDown() : "a segment could still be added";
        failStop.guard(() -> SuperblockCopy.markClosed(medium));
        advanceTrustCounter();
        failStop.guard(medium::endWriting);
    }

    int extents() {
        return extents;
    }

    /** Returns the number of segments in use, excluding a segment that is being added. */
    int segments() {
        int finished = extents;
        return (int) IntStream.of(medium.firstExtents())
                .filter(first -> first < finished)
                .count();
    }

    Optional<String> witnessFailure() {
        return identityCheck.witnessFailure();
    }

    Optional<String> growthFailure() {
        return lastGrowthFailure.failure();
    }

    /**
     * Retries the growth if the latest attempt failed. Otherwise refreshes the estimate of how far the heap can grow.
     */
    void tidy() {
        if (lastGrowthFailure.failure().isPresent()) {
            grower.request();
        } else {
            refreshExtentsToCome();
        }
    }

    /** Takes the monitor, so that a growth which has found no room within the old limit cannot have the last word. */
    synchronized void setLimit(long bytes) {
        limitBytes = bytes;
        refreshExtentsToCome();
    }

    /** Asks the medium how far the heap can grow. The answer changes as other users fill or free the file system. */
    void refreshExtentsToCome() {
        extentsToCome = medium.extentsToCome(limitBytes);
    }

    /** Returns the size of the free pages that ordinary writes may take, including those that growth can still add. */
    long freeBytes() {
        return Math.max(0, pagesToCome() + pool.freePages() - pool.reservePages()) * Layout.PAGE_BYTES;
    }

    /** What ordinary writes could take if the heap were empty. */
    long usableBytes() {
        return (pagesToCome() + pool.totalPages() - pool.reservePages()) * Layout.PAGE_BYTES;
    }

    private long pagesToCome() {
        return lastGrowthFailure.failure().isPresent() ? 0 : (long) extentsToCome * (Layout.PAGES_PER_EXTENT - 1);
    }

    @Override
    public void runningLow() {
        if (pagesToCome() > 0) {
            grower.request();
        }
    }

    @Override
    public void replenish(BooleanSupplier enough) {
        for (int waited = 0; waited <= WAIT_WHEN_FULL_MILLIS; waited++) {
            if (growUnless(enough)) {
                return;
            }
            boolean exhausted = true;
            for (Shard shard : shards) {
                exhausted &= shard.tryReleaseFreed();
            }
            if (enough.getAsBoolean()) {
                return;
            }
            if (exhausted) {
                break;
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
        long used = shards.stream().mapToLong(Shard::usedBytes).sum();
        throw new HeapFullException("The heap in " + medium.location() + " is full: blocks take " + used + " of its "
                + (long) pool.totalPages() * Layout.PAGE_BYTES + " bytes, "
                + (long) pool.reservePages() * Layout.PAGE_BYTES
                + " are held back for deletes, and "
                + whyNoGrowth());
    }

    private String whyNoGrowth() {
        return lastGrowthFailure
                .failure()
                .map(failure -> "it cannot grow. " + failure)
                .orElse(
                        Layout.extent(extents + 4) < limitBytes * 0.9
                                ? "its file system has no room."
                                : "it has reached its size.");
    }

    /** Grows the heap unless {@code enough} is already true. Returns true if it was, or if a segment was added. */
    private synchronized boolean growUnless(BooleanSupplier enough) {
        return enough.getAsBoolean() || (pagesToCome() > 0 && grow());
    }

    private synchronized void growIfLow() {
        if (pool.isLow()) {
            grow();
        } else {
            refreshExtentsToCome();
            lastGrowthFailure.succeeded();
        }
    }

    /** Returns true if a segment was added; false if there is no room, the attempt failed, or the heap is shut down. */
    @GuardedBy("this")
    private boolean grow() {
        failStop.requireNotFailed();
        if (failStop.isShutDown()) {
            return false;
        }
        boolean grown;
        pool.pacer.growthBegan();
        try {
            grown = medium.grow(limitBytes, () -> format(medium, identityCheck, extents));
        } catch (RuntimeException | Error e) {
            lastGrowthFailure.failed(e);
            return false;
        } finally {
            pool.pacer.growthEnded();
        }
        if (grown) {
            failStop.guard(this::registerNewExtents);
            refreshExtentsToCome();
        } else {
            extentsToCome = 0;
        }
        lastGrowthFailure.succeeded();
        return grown;
    }
}
