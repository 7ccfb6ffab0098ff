package io.cassandrapmem.maintenance;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Room;
import io.cassandrapmem.overlay.Admission;
import io.cassandrapmem.store.Store;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.utils.NoSpamLogger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Watches a heap fill. It warns, and under {@code when_full: spill} it moves the largest table out.
 *
 * <p>A spill frees nothing until it ends, which may be minutes away. So that writes neither use up the rest of the heap nor
 * stop dead, that rest is handed out in step with the spill's progress. They wait outside any write group, since a spill
 * begins by waiting for those.
 */
final class Pressure implements Room {
    private static final Logger LOG = LoggerFactory.getLogger(Pressure.class);
    private static final NoSpamLogger RARE_LOG = NoSpamLogger.getLogger(LOG, 1, TimeUnit.MINUTES);

    private static final int WARN_SHARE = 4;
    private static final int SPILL_SHARE = 10;
    private static final long LEAST_SPILL_BYTES = 4 << 20;
    /** Of the space left when a spill begins: a quarter is for writes that were let in already, a quarter for the first to come. */
    private static final double MARGIN = 0.25;

    private static final double RATIONED = 0.5;
    /** How much of the time until a table's space is back goes into writing it out. */
    private static final double WRITING_SHARE = 0.8;

    private static final int BYTES_PER_ROW = 160;
    private static final long SMALL_WRITE_BYTES = 16 << 10;
    private static final long ASSESS_NANOS = TimeUnit.MILLISECONDS.toNanos(5);
    private static final long WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    private final HeapSettings settings;
    private final Store store;
    private final Heap heap;
    private final Defragmentation defragmentation;
    private final Runnable wakeMaintenance;
    /** What writes that were let in, or ask to be, have yet to take. */
    private final AtomicLong promisedBytes = new AtomicLong();

    private long assessedNanos = System.nanoTime() - ASSESS_NANOS;
    private long heldBackBytes;
    private long mostLeavingBytes;
    private @Nullable HeapMemtable spilling;

    Pressure(HeapSettings settings, Store store, Defragmentation defragmentation, Runnable wakeMaintenance) {
        this.settings = settings;
        this.store = store;
        this.heap = store.heap();
        this.defragmentation = defragmentation;
        this.wakeMaintenance = wakeMaintenance;
    }

    boolean isHigh() {
        return heap.freeBytes() < Math.max(heap.usableBytes() / WARN_SHARE, spillBelowBytes());
    }

    void warnIfHigh() {
        if (isHigh()) {
            RARE_LOG.warn(
                    "The heap in {} is filling up: {} of {} are free. {} Delete data, or raise `size` if its file system has room.",
                    heap.location(),
                    Sizes.format(heap.freeBytes()),
                    Sizes.format(heap.usableBytes()),
                    settings.whenFull == HeapSettings.WhenFull.SPILL
                            ? "Below " + Sizes.format(spillBelowBytes()) + " its largest table moves to SSTables."
                            : "When none is left, writes fail.");
        }
    }

    @Override
    public Admission admit(PartitionUpdate update) {
        if (settings.whenFull == HeapSettings.WhenFull.REJECT) {
            return Admission.FREE;
        }
        long needBytes = update.dataSize() * 9L / 8
                + (long) BYTES_PER_ROW
                        * (update.rowCount() + update.deletionInfo().rangeCount());
        if (needBytes < SMALL_WRITE_BYTES && isAmple()) {
            return Admission.FREE;
        }
        // Past the client's patience the write is tried anyway: the margin may well hold it.
        long deadline = System.nanoTime() + DatabaseDescriptor.getWriteRpcTimeout(TimeUnit.NANOSECONDS);
        while (!fits(promisedBytes.addAndGet(needBytes)) && System.nanoTime() - deadline < 0) {
            promisedBytes.addAndGet(-needBytes);
            LockSupport.parkNanos(WAIT_NANOS);
        }
        return () -> promisedBytes.addAndGet(-needBytes);
    }

    @Override
    public boolean isAmple() {
        return heap.freeBytes() - promisedBytes.get() > spillBelowBytes();
    }

    private boolean fits(long promised) {
        long leftBytes = heap.freeBytes() - promised;
        if (leftBytes > spillBelowBytes()) {
            return true;
        }
        long held = holdBackBytes();
        return held == 0 || leftBytes > held;
    }

    private long spillBelowBytes() {
        return Math.max(heap.usableBytes() / SPILL_SHARE, LEAST_SPILL_BYTES);
    }

    /** Sees to it that space is on its way. Returns how much writes must leave free until it comes, or zero if none will. */
    private synchronized long holdBackBytes() {
        if (System.nanoTime() - assessedNanos >= ASSESS_NANOS) {
            heldBackBytes = assess();
            assessedNanos = System.nanoTime();
        }
        return heldBackBytes;
    }

    private long assess() {
        List<HeapMemtable> residents = HeapMemtable.currentIn(store);
        long stayingBytes =
                residents.stream().mapToLong(HeapMemtable::getLiveDataSize).sum();
        long leavingBytes = heap.usedBytes() - stayingBytes;
        boolean isSpilling = spilling != null && !spilling.generation().isRetired();
        if (!isSpilling && leavingBytes + defragmentation.dueBytes(true) < spillBelowBytes()) {
            spilling = residents.stream()
                    .max(Comparator.comparingLong(HeapMemtable::getLiveDataSize))
                    .filter(this::spill)
                    .orElse(null);
            if (spilling == null) {
                return 0;
            }
            leavingBytes += spilling.getLiveDataSize();
            mostLeavingBytes = 0;
        }
        wakeMaintenance.run();
        mostLeavingBytes = Math.max(mostLeavingBytes, Math.max(leavingBytes, 1));
        double unwritten = spilling == null ? 0 : 1 - spilling.spilledShare();
        double toDo = WRITING_SHARE * unwritten + (1 - WRITING_SHARE) * leavingBytes / mostLeavingBytes;
        return (long) (spillBelowBytes() * (MARGIN + RATIONED * toDo));
    }

    /** Returns whether a spill has begun. */
    @SuppressWarnings("FutureReturnValueIgnored") // The callback reports a failure.
    private boolean spill(HeapMemtable memtable) {
        long sizeBytes = memtable.getLiveDataSize();
        if (memtable.isClean()) {
            return false;
        }
        if (!memtable.hasDiskToSpill()) {
            RARE_LOG.error(
                    "The heap in {} is nearly full, and {} cannot move to SSTables: the data directories have no room for {}. Writes will fail until there is room in either.",
                    heap.location(),
                    memtable.metadata(),
                    Sizes.format(sizeBytes));
            return false;
        }
        LOG.warn(
                "The heap in {} has {} free, so {} of {} move to SSTables",
                heap.location(),
                Sizes.format(heap.freeBytes()),
                Sizes.format(sizeBytes),
                memtable.metadata());
        memtable.spill()
                .addCallback(
                        position -> {},
                        failure ->
                                LOG.error("Cannot spill {}; its rows stay in the heap", memtable.metadata(), failure));
        return true;
    }
}
