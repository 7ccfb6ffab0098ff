package io.cassandrapmem.node.tier;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.maintenance.Worker;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore.FlushReason;
import org.apache.cassandra.service.StorageService;

/**
 * Asks Cassandra to flush a heap's deltas when they are old or large, and slows writers that outrun the flushes.
 * Cassandra's memtable pool does neither, because a delta's rows take none of its memory.
 *
 * <p>Thread-safe. Only the worker's thread runs {@link #round} and uses {@link #sizes}.
 */
final class Destager {
    private static final long ROUND_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    /** The deltas that take writes may fill this part of the heap. */
    private static final int DELTAS_DIVISOR = 8;

    /** Below this part of the heap in free pages, a smaller delta is flushed too, and writers may be slowed. */
    private static final int SHORT_DIVISOR = 32;

    private static final int LEAST_WORTH_FLUSHING_DIVISOR = 64;

    /** A table has no hot copy until an overflowed delta is flushed. The delay keeps the SSTables from being tiny. */
    private static final long OVERFLOWED_AGE_NANOS = TimeUnit.SECONDS.toNanos(5);

    /** A write waits no longer, so that it does not time out. If the heap then has no room, the delta overflows. */
    private static final long LONGEST_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    private final Heap heap;
    private final long maxAgeNanos;
    private final BooleanSupplier isFreeingSpace;
    private final Worker worker;

    /** The deltas that Cassandra has not discarded. */
    private final Set<DeltaMemtable> deltas = ConcurrentHashMap.newKeySet();

    private final Map<DeltaMemtable, Size> sizes = new WeakHashMap<>();
    private volatile boolean isShortOfRoom;

    /** @param isFreeingSpace whether garbage collection or defragmentation is about to free pages */
    Destager(HeapSettings settings, Heap heap, BooleanSupplier isFreeingSpace) {
        this.heap = heap;
        this.maxAgeNanos = settings.destageAfter.toNanos();
        this.isFreeingSpace = isFreeingSpace;
        this.worker = new Worker("PmemDestage-" + settings.name, ROUND_NANOS, () -> 1, this::round);
    }

    void start() {
        worker.start();
    }

    void stop() {
        worker.stop();
        isShortOfRoom = false;
    }

    void watch(DeltaMemtable delta) {
        deltas.add(delta);
    }

    void forget(DeltaMemtable delta) {
        deltas.remove(delta);
    }

    /** Returns whether few pages are free, and a flush or maintenance is about to free more. */
    boolean isShortOfRoom() {
        return isShortOfRoom;
    }

    void awaitRoom() {
        if (isShortOfRoom) {
            long startNanos = System.nanoTime();
            while (isShortOfRoom && System.nanoTime() - startNanos < LONGEST_WAIT_NANOS) {
                LockSupport.parkNanos(POLL_NANOS);
            }
        }
    }

    private boolean round() {
        // A drain flushes every table itself, and then stops the threads that a further flush would need.
        if (StorageService.instance.isShutdown()) {
            return false;
        }
        List<DeltaMemtable> written = deltas.stream()
                .filter(delta -> !delta.isSwitchedOut() && !delta.isClean())
                .collect(Collectors.toList());
        boolean hasFewPages = heap.freeBytes() < heap.usableBytes() / SHORT_DIVISOR;
        long limitBytes = heap.usableBytes() / (hasFewPages ? LEAST_WORTH_FLUSHING_DIVISOR : DELTAS_DIVISOR);
        if (written.stream().mapToLong(this::sizeBytes).sum() > limitBytes) {
            destage(Collections.max(written, Comparator.comparingLong(this::sizeBytes)), FlushReason.MEMTABLE_LIMIT);
        }
        for (DeltaMemtable delta : written) {
            if (delta.ageNanos()
                    >= (delta.hasOverflowed() ? Math.min(OVERFLOWED_AGE_NANOS, maxAgeNanos) : maxAgeNanos)) {
                destage(delta, FlushReason.MEMTABLE_PERIOD_EXPIRED);
            }
        }
        isShortOfRoom = hasFewPages
                && (deltas.stream().anyMatch(DeltaMemtable::isSwitchedOut) || isFreeingSpace.getAsBoolean());
        return false;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Cassandra reports a failed flush.
    private static void destage(DeltaMemtable delta, FlushReason reason) {
        delta.cfs().switchMemtableIfCurrent(delta, reason);
    }

    /** Measuring a delta reads a few words of each shard, so an unchanged delta is not measured again. */
    private long sizeBytes(DeltaMemtable delta) {
        Size size = sizes.computeIfAbsent(delta, first -> new Size());
        long operations = delta.operationCount();
        if (operations != size.operations) {
            size.operations = operations;
            size.bytes = delta.generation().sizeBytes();
        }
        return size.bytes;
    }

    private static final class Size {
        long operations;
        long bytes;
    }
}
