package io.cassandrapmem.node.maintenance;

import static org.apache.cassandra.io.util.FileUtils.stringifyFileSize;

import com.google.common.collect.Collections2;
import com.google.common.collect.Maps;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.HeapSettings;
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
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Watches a heap fill. It warns, and under {@code when_full: spill} it asks for the largest table that the disks can take to be
 * spilled.
 *
 * <p>A spill frees nothing until it ends, which may be minutes away. So that writes neither use up the rest of the heap nor
 * stop dead, that rest is handed out in step with the spill's progress. They wait outside any write group, since a spill
 * begins by waiting for those. When no space is on its way, writes do not wait: they fit, or are refused.
 *
 * <p>Writers call it from any thread. This object's monitor guards the assessment.
 */
public final class FillMonitor implements WriteThrottle {
    private static final Logger LOG = LoggerFactory.getLogger(FillMonitor.class);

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
    private final PmemTables tables;
    private final LongSupplier freeingBytes;
    private final Runnable wakeMaintenance;
    /** What writes that were let in, or ask to be, have yet to take. */
    private final AtomicLong promisedBytes = new AtomicLong();

    private final LongAdder refusedWrites = new LongAdder();
    /** What the heap held at the last refusal that found it nearly full. */
    private volatile long usedAtRefusalBytes = Long.MAX_VALUE;

    private long assessedNanos = System.nanoTime() - ASSESS_NANOS;
    private long heldBackBytes;
    private long mostLeavingBytes;

    /** @param freeingBytes what maintenance is about to give back */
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

    boolean isHigh() {
        return heap.freeBytes() < Math.max(heap.usableBytes() / WARN_SHARE, spillBelowBytes());
    }

    void warnIfHigh() {
        if (!isHigh()) {
            usedAtRefusalBytes = Long.MAX_VALUE;
            return;
        }
        warnRarely(
                "The heap in {} is filling up: {} of {} are free. {} Delete data, or raise `size` if its file system has room.",
                heap.location(),
                stringifyFileSize(heap.freeBytes()),
                stringifyFileSize(heap.usableBytes()),
                settings.whenFull == HeapSettings.WhenFull.SPILL
                        ? "Below " + stringifyFileSize(spillBelowBytes()) + " its largest table moves to SSTables."
                        : "When none is left, writes fail.");
    }

    @Override
    public SpaceReservation admit(PartitionUpdate update) {
        if (settings.whenFull == HeapSettings.WhenFull.REJECT) {
            return SpaceReservation.FREE;
        }
        long needBytes = update.dataSize() * 9L / 8
                + (long) BYTES_PER_ROW
                        * (update.rowCount() + update.deletionInfo().rangeCount());
        if (needBytes < SMALL_WRITE_BYTES && isAmple()) {
            return SpaceReservation.FREE;
        }
        // Past the client's patience the write is tried anyway: the margin may well hold it.
        long deadline = System.nanoTime() + DatabaseDescriptor.getWriteRpcTimeout(TimeUnit.NANOSECONDS);
        while (!promise(needBytes, System.nanoTime() - deadline >= 0)) {
            LockSupport.parkNanos(WAIT_NANOS);
        }
        return () -> promisedBytes.addAndGet(-needBytes);
    }

    @Override
    public boolean isAmple() {
        return heap.freeBytes() - promisedBytes.get() > spillBelowBytes();
    }

    /** Counts the bytes as taken if they fit, or the write can wait no longer. If it returns false or throws, it has not. */
    private boolean promise(long bytes, boolean isOverdue) {
        boolean kept = false;
        try {
            kept = fits(promisedBytes.addAndGet(bytes)) || isOverdue;
            return kept;
        } finally {
            if (!kept) {
                promisedBytes.addAndGet(-bytes);
            }
        }
    }

    private boolean fits(long promised) {
        long leftBytes = heap.freeBytes() - promised;
        if (leftBytes > spillBelowBytes()) {
            return true;
        }
        long held = holdBackBytes();
        return held == 0 || leftBytes > held;
    }

    /** At most once a minute for each heap and message. */
    private void warnRarely(String message, Object... arguments) {
        NoSpamLogger.log(
                LOG, NoSpamLogger.Level.WARN, settings.name + message, 1, TimeUnit.MINUTES, message, arguments);
    }

    private long spillBelowBytes() {
        return Math.max(heap.usableBytes() / SPILL_SHARE, LEAST_SPILL_BYTES);
    }

    /** Asks for a spill if one is needed. Returns the bytes that writes must leave free until space is reclaimed, or 0 if none can be. */
    private synchronized long holdBackBytes() {
        if (System.nanoTime() - assessedNanos >= ASSESS_NANOS) {
            heldBackBytes = assess();
            assessedNanos = System.nanoTime();
        }
        return heldBackBytes;
    }

    private long assess() {
        List<SpillTask> spills = tables.spiller.underWayIn(store);
        long freeing = freeingBytes.getAsLong();
        if (spills.isEmpty() && freeing < spillBelowBytes()) {
            chooseToSpill().ifPresent(memtable -> tables.spiller.request(memtable, Spiller.Reason.FULL_HEAP));
            spills = tables.spiller.underWayIn(store);
            mostLeavingBytes = 0;
            if (spills.isEmpty()) {
                return 0;
            }
        }
        wakeMaintenance.run();
        long spillingBytes = spills.stream().mapToLong(SpillTask::sizeBytes).sum();
        long leavingBytes = spillingBytes + freeing;
        mostLeavingBytes = Longs.max(mostLeavingBytes, leavingBytes, 1);
        double unwritten =
                (double) spills.stream().mapToLong(SpillTask::remainingBytes).sum() / Math.max(1, spillingBytes);
        double toDo = WRITING_SHARE * Math.min(1, unwritten) + (1 - WRITING_SHARE) * leavingBytes / mostLeavingBytes;
        return (long) (spillBelowBytes() * (MARGIN + RATIONED * toDo));
    }

    /**
     * The largest generation that the disks have room for, or else the largest, whose spill then shows as stuck. If the heap is
     * full of rows that cannot leave, small generations are left to grow, or every write would make an SSTable.
     */
    private Optional<HeapMemtable> chooseToSpill() {
        Map<HeapMemtable, Long> sizes = Maps.toMap(tables.writableIn(store), HeapMemtable::getLiveDataSize);
        List<HeapMemtable> largestFirst = sizes.keySet().stream()
                .filter(memtable -> !memtable.isClean())
                .sorted(Comparator.comparing(sizes::get, Comparator.reverseOrder()))
                .collect(Collectors.toList());
        List<HeapMemtable> fitting = List.copyOf(Collections2.filter(
                largestFirst,
                memtable -> tables.disks.roomBytes(memtable.table().writableFolders()) >= memtable.getLiveDataSize()));
        long worthBytes = Math.min((long) (spillBelowBytes() * MARGIN), heap.freeBytes());
        return Stream.of(fitting, largestFirst)
                .filter(choices -> choices.stream().mapToLong(sizes::get).sum() >= worthBytes)
                .flatMap(List::stream)
                .findFirst();
    }
}
