package io.cassandrapmem.node.maintenance;

import com.google.common.collect.Collections2;
import com.google.common.collect.Maps;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.table.SpillTask;
import io.cassandrapmem.node.table.Spiller;
import io.cassandrapmem.node.table.WriteThrottle;
import io.cassandrapmem.overlay.SpaceReservation;
import io.cassandrapmem.storage.store.Store;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Watches a heap's free space, and logs a warning when little is left. Under {@code when_full: spill} it also requests
 * a spill of the largest table that the disks have room for, and throttles writes.
 *
 * <p>A spill frees nothing until it ends, which may take minutes. So that writes neither exhaust the heap nor stop
 * completely, the remaining free space is released to them in proportion to the spill's progress. Writes wait here
 * before they join Cassandra's write order, because a spill begins by waiting for the writes that have joined. When no
 * space is about to be reclaimed, writes do not wait: they either fit or are refused.
 *
 * <p>Writing threads, the maintenance thread and readers of metrics call it concurrently. This object's monitor guards
 * the cached result of {@link #assess} and the state of that calculation. The other mutable fields are atomic or
 * volatile.
 */
public final class FillMonitor implements WriteThrottle {
    private static final Logger LOG = LoggerFactory.getLogger(FillMonitor.class);

    private static final int WARN_FREE_DIVISOR = 4;

    /** Hot copies and deltas are meant to fill most of a heap. */
    private static final int TIERED_FREE_DIVISOR = 12;

    private static final int SPILL_FREE_DIVISOR = 10;
    private static final long LEAST_SPILL_BYTES = 4 << 20;
    /**
     * The fraction of the spill threshold that stays held back throughout a spill, for writes that were admitted
     * already. A further quarter is never held back, and serves the first writes after the spill begins.
     */
    private static final double MARGIN_FRACTION = 0.25;

    /** The fraction of the spill threshold that is released to writes gradually, as space is reclaimed. */
    private static final double RATIONED_FRACTION = 0.5;
    /**
     * The fraction of the time to reclaim a table's space that goes into writing its SSTables. The rest goes into
     * freeing its blocks.
     */
    private static final double WRITING_FRACTION = 0.8;

    /** The estimated overhead in the heap of each row or range tombstone, beyond its data. */
    private static final int BYTES_PER_ROW = 160;

    private static final long SMALL_WRITE_BYTES = 16 << 10;
    private static final long ASSESS_NANOS = TimeUnit.MILLISECONDS.toNanos(5);
    private static final long WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    private final HeapSettings settings;
    private final Store store;
    private final Heap heap;
    private final PmemTables tables;
    private final LongSupplier freeingBytes;
    private final Runnable wakeMaintenance;
    /**
     * The estimated bytes of the writes that have been admitted, or are asking for admission, and have not finished.
     */
    private final AtomicLong reservedBytes = new AtomicLong();

    private final LongAdder refusedWrites = new LongAdder();
    /**
     * The heap's used bytes at the last refusal, if free space was then below the spill threshold. Otherwise, and once
     * the heap has ample room again, {@code Long.MAX_VALUE}.
     */
    private volatile long usedAtRefusalBytes = Long.MAX_VALUE;

    @GuardedBy("this")
    private long assessedNanos = System.nanoTime() - ASSESS_NANOS;

    @GuardedBy("this")
    private long heldBackBytes;
    /**
     * The most bytes seen waiting to be reclaimed since a spill was last needed, against which progress is measured.
     */
    @GuardedBy("this")
    private long peakReclaimingBytes;

    /** @param freeingBytes supplies the bytes that garbage collection and defragmentation are about to free */
    FillMonitor(
            HeapSettings settings,
            Store store,
            PmemTables tables,
            LongSupplier freeingBytes,
            Runnable wakeMaintenance) {
        this.settings = settings;
        this.store = store;
        this.heap = store.heap();
        this.tables = tables;
        this.freeingBytes = freeingBytes;
        this.wakeMaintenance = wakeMaintenance;
    }

    public long refusedWrites() {
        return refusedWrites.sum();
    }

    /** Whether the heap has refused a write while it was nearly full, and has gained no room since. */
    public boolean isRefusing() {
        return heap.freeBytes() < spillBelowBytes() && heap.usedBytes() >= usedAtRefusalBytes;
    }

    @Override
    public void refused(String problem) {
        refusedWrites.increment();
        usedAtRefusalBytes = heap.freeBytes() < spillBelowBytes() ? heap.usedBytes() : Long.MAX_VALUE;
        warnRarely("{} The figure refused_writes counts the refusals that are not logged.", problem);
    }

    /** Returns whether free space is low enough to warn, and to let maintenance run at full speed. */
    boolean isHigh() {
        return settings.diskCopy
                ? heap.freeBytes() < heap.usableBytes() / TIERED_FREE_DIVISOR
                : heap.freeBytes() < Math.max(heap.usableBytes() / WARN_FREE_DIVISOR, spillBelowBytes());
    }

    void warnIfHigh() {
        if (!isHigh() || settings.diskCopy) {
            usedAtRefusalBytes = Long.MAX_VALUE;
            return;
        }
        warnRarely(
                "The heap in {} is filling up: {} of {} are free. {} Delete data, or raise `size` with `pmemtool resize`.",
                heap.location(),
                Sizes.format(heap.freeBytes()),
                Sizes.format(heap.usableBytes()),
                settings.whenFull == HeapSettings.WhenFull.SPILL
                        ? "Below " + Sizes.format(spillBelowBytes()) + " its largest table moves to SSTables."
                        : "When none is left, writes fail.");
    }

    @Override
    public SpaceReservation admit(PartitionUpdate update) {
        if (settings.whenFull == HeapSettings.WhenFull.REJECT) {
            return SpaceReservation.NONE;
        }
        long needBytes = update.dataSize() * 9L / 8
                + (long) BYTES_PER_ROW
                        * (update.rowCount() + update.deletionInfo().rangeCount());
        if (needBytes < SMALL_WRITE_BYTES && hasAmpleRoom()) {
            return SpaceReservation.NONE;
        }
        // Once the write timeout has passed, the write is admitted anyway, because it may well fit in the margin.
        long deadline = System.nanoTime() + DatabaseDescriptor.getWriteRpcTimeout(TimeUnit.NANOSECONDS);
        while (!tryReserve(needBytes, System.nanoTime() - deadline >= 0)) {
            LockSupport.parkNanos(WAIT_NANOS);
        }
        return () -> reservedBytes.addAndGet(-needBytes);
    }

    @Override
    public boolean hasAmpleRoom() {
        return heap.freeBytes() - reservedBytes.get() > spillBelowBytes();
    }

    /**
     * Reserves the bytes if they fit or the write is overdue. If this returns false or throws, nothing is reserved.
     *
     * @param isOverdue whether the write has waited for the whole write timeout
     */
    private boolean tryReserve(long bytes, boolean isOverdue) {
        boolean reserved = false;
        try {
            reserved = fits(reservedBytes.addAndGet(bytes)) || isOverdue;
            return reserved;
        } finally {
            if (!reserved) {
                reservedBytes.addAndGet(-bytes);
            }
        }
    }

    private boolean fits(long totalReservedBytes) {
        long leftBytes = heap.freeBytes() - totalReservedBytes;
        if (leftBytes > spillBelowBytes()) {
            return true;
        }
        long held = holdBackBytes();
        return held == 0 || leftBytes > held;
    }

    /** Logs a warning at most once a minute for each heap and message. */
    private void warnRarely(String message, Object... arguments) {
        NoSpamLogger.log(
                LOG, NoSpamLogger.Level.WARN, settings.name + message, 1, TimeUnit.MINUTES, message, arguments);
    }

    /** Returns the spill threshold: the free space below which the heap counts as nearly full. */
    private long spillBelowBytes() {
        return Math.max(heap.usableBytes() / SPILL_FREE_DIVISOR, LEAST_SPILL_BYTES);
    }

    /** Returns the result of {@link #assess}, which is recalculated at most once in {@link #ASSESS_NANOS}. */
    private synchronized long holdBackBytes() {
        if (System.nanoTime() - assessedNanos >= ASSESS_NANOS) {
            heldBackBytes = assess();
            assessedNanos = System.nanoTime();
        }
        return heldBackBytes;
    }

    /**
     * Requests a spill if one is needed. Returns the bytes that writes must leave free until space is reclaimed, or 0
     * if none can be.
     */
    @GuardedBy("this")
    private long assess() {
        List<SpillTask> spills = tables.spiller.underWayIn(store);
        long freeing = freeingBytes.getAsLong();
        if (spills.isEmpty() && freeing < spillBelowBytes()) {
            chooseToSpill().ifPresent(memtable -> tables.spiller.request(memtable, Spiller.Reason.FULL_HEAP));
            spills = tables.spiller.underWayIn(store);
            peakReclaimingBytes = 0;
            if (spills.isEmpty()) {
                return 0;
            }
        }
        wakeMaintenance.run();
        long spillingBytes = spills.stream().mapToLong(SpillTask::sizeBytes).sum();
        long reclaimingBytes = spillingBytes + freeing;
        peakReclaimingBytes = Longs.max(peakReclaimingBytes, reclaimingBytes, 1);
        double unwritten =
                (double) spills.stream().mapToLong(SpillTask::remainingBytes).sum() / Math.max(1, spillingBytes);
        double remainingFraction = WRITING_FRACTION * Math.min(1, unwritten)
                + (1 - WRITING_FRACTION) * reclaimingBytes / peakReclaimingBytes;
        return (long) (spillBelowBytes() * (MARGIN_FRACTION + RATIONED_FRACTION * remainingFraction));
    }

    /**
     * Returns the largest generation that the disks have room for. Failing that, returns the largest of all, whose
     * spill then shows as a stuck job.
     *
     * <p>Either set of candidates is passed over if its total size is too small to help. Otherwise, in a heap full of
     * rows that cannot be spilled, every write to a small generation would produce an SSTable. Returns empty if both
     * sets are passed over.
     */
    private Optional<HeapMemtable> chooseToSpill() {
        Map<HeapMemtable, Long> sizes = Maps.toMap(tables.writableIn(store), HeapMemtable::getLiveDataSize);
        List<HeapMemtable> largestFirst = sizes.keySet().stream()
                .filter(memtable -> !memtable.isClean())
                .sorted(Comparator.comparing(sizes::get, Comparator.reverseOrder()))
                .collect(Collectors.toList());
        List<HeapMemtable> fitting = List.copyOf(Collections2.filter(
                largestFirst,
                memtable -> tables.disks.roomBytes(memtable.table().writableFolders())
                        >= memtable.generation().rawBytes()));
        long minUsefulBytes = Math.min((long) (spillBelowBytes() * MARGIN_FRACTION), heap.freeBytes());
        return Stream.of(fitting, largestFirst)
                .filter(choices -> choices.stream().mapToLong(sizes::get).sum() >= minUsefulBytes)
                .flatMap(List::stream)
                .findFirst();
    }
}
