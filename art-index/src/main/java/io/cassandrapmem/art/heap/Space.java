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
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A heap's pages: formats new segments, sorts the existing ones among the shards, and finds more when they run out.
 *
 * <p>Growth and the advance of the trust counter hold this object's monitor, so the counter never meets a segment in the
 * making. After a failed growth the heap counts on no further extents until {@link #tidy} has tried again.
 */
final class Space implements PagePool.Supply {
    private static final Logger LOG = LoggerFactory.getLogger(Space.class);
    /** How long a commit that finds the heap full waits for readers and other writers to let go of freed blocks. */
    private static final int PATIENCE_MILLIS = 50;

    final PagePool pool;
    final PageLists lists = new PageLists();

    private final Medium medium;
    private final IdentityCheck trust;
    private final FailStop fuse;
    private final List<Shard> shards;
    private final int shardCount;
    private final long limitBytes;
    private final BackgroundTask grower;
    private final LastFailure growth;
    /** Not counting a segment in the making. */
    private volatile int extents;

    private volatile int extentsToCome;

    Space(
            Medium medium,
            IdentityCheck trust,
            FailStop fuse,
            List<Shard> shards,
            int shardCount,
            long limitBytes,
            Executor background) {
        this.medium = medium;
        this.trust = trust;
        this.fuse = fuse;
        this.shards = shards;
        this.shardCount = shardCount;
        this.limitBytes = limitBytes;
        this.pool = new PagePool(shardCount, this);
        this.grower = new BackgroundTask("grow " + medium.location(), background, this::growIfLow);
        this.growth = new LastFailure("add a segment to " + medium.location());
    }

    /** Makes the first segment of a new heap. */
    static void create(Medium medium, IdentityCheck trust, int shardCount, long limitBytes) {
        boolean made = medium.grow(limitBytes, () -> {
            format(medium, trust, 0);
            zero(medium, Layout.SHARDS, Layout.SUPERBLOCK_BYTES);
            CheckedWord.store(medium, Layout.SHARDS, shardCount);
            medium.flush(Layout.SHARDS, Layout.SUPERBLOCK_BYTES);
        });
        if (!made) {
            throw new HeapException("There is no room for a heap in " + medium.location()
                    + ". Free space on its file system, or name another directory.");
        }
    }

    private static void format(Medium medium, IdentityCheck trust, int firstExtent) {
        trust.brand(firstExtent);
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

    /** Reads the directories of the extents that are new to this object, and vouches for them from now on. */
    synchronized void takeStock() {
        int known = extents;
        lists.cover(medium.extents());
        CheckedWord.persist(medium, Layout.EXTENTS, medium.extents());
        SuperblockCopy.markOpen(medium, known);
        trust.advance();
        for (int page = known * Layout.PAGES_PER_EXTENT; page < medium.extents() * Layout.PAGES_PER_EXTENT; page++) {
            if (Layout.holdsBlocks(page, shardCount)) {
                sort(page);
            }
        }
        extents = medium.extents();
    }

    private void sort(int page) {
        pool.count();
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

    /** Returns why the witness could not be written. */
    synchronized Optional<String> advanceTrust() {
        fuse.guard(trust::advance);
        return trust.witnessFailure();
    }

    /** The fuse must be shut down, so that no growth follows. */
    synchronized void endWriting() {
        fuse.guard(() -> SuperblockCopy.markClosed(medium));
        advanceTrust();
        fuse.guard(medium::endWriting);
    }

    /** Not counting a segment in the making. */
    int segments() {
        int finished = extents;
        return (int) IntStream.of(medium.firstExtents())
                .filter(first -> first < finished)
                .count();
    }

    Optional<String> witnessFailure() {
        return trust.witnessFailure();
    }

    Optional<String> growthFailure() {
        return growth.failure();
    }

    /** Retries a growth that has failed, or else looks ahead. */
    void tidy() {
        if (growth.failure().isPresent()) {
            grower.request();
        } else {
            lookAhead();
        }
    }

    /** Asks again how far the heap can grow, which others who use its file system also decide. */
    void lookAhead() {
        extentsToCome = medium.extentsToCome(limitBytes);
    }

    /** What ordinary writes can still take in whole pages, now or after growth. */
    long freeBytes() {
        return Math.max(0, pagesToCome() + pool.freePages() - pool.reservePages()) * Layout.PAGE_BYTES;
    }

    /** What ordinary writes could take if the heap were empty. */
    long usableBytes() {
        return (pagesToCome() + pool.totalPages() - pool.reservePages()) * Layout.PAGE_BYTES;
    }

    private long pagesToCome() {
        return growth.failure().isPresent() ? 0 : (long) extentsToCome * (Layout.PAGES_PER_EXTENT - 1);
    }

    @Override
    public void runningLow() {
        if (pagesToCome() > 0) {
            grower.request();
        }
    }

    @Override
    public void replenish(BooleanSupplier enough) {
        for (int waited = 0; waited <= PATIENCE_MILLIS; waited++) {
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
        return growth.failure()
                .map(failure -> "it cannot grow. " + failure)
                .orElse(
                        Layout.extent(extents + 4) < limitBytes * 0.9
                                ? "its file system has no room."
                                : "it has reached its size.");
    }

    /** Returns whether the condition held already, or the heap has grown. */
    private synchronized boolean growUnless(BooleanSupplier enough) {
        return enough.getAsBoolean() || (pagesToCome() > 0 && grow());
    }

    private synchronized void growIfLow() {
        if (pool.isLow()) {
            grow();
        } else {
            lookAhead();
            growth.succeeded();
        }
    }

    private boolean grow() {
        fuse.requireIntact();
        if (fuse.isShutDown()) {
            return false;
        }
        boolean grown;
        try {
            grown = medium.grow(limitBytes, () -> format(medium, trust, extents));
        } catch (RuntimeException | Error e) {
            growth.failed(e);
            return false;
        }
        if (grown) {
            fuse.guard(this::takeStock);
            lookAhead();
        } else {
            extentsToCome = 0;
        }
        growth.succeeded();
        return grown;
    }
}
