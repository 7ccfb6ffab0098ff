package io.cassandrapmem.node.tier;

import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.maintenance.CompressionUpkeep;
import io.cassandrapmem.node.maintenance.Worker;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The thread that starts a heap's hot copies and does all their background work. A round gives each kind of work of
 * each copy a turn of bounded length. A failure shows as a job of its table, and delays no other table.
 *
 * <p>Only the worker's thread uses the mutable fields.
 */
final class Keeper {
    private static final Logger LOG = LoggerFactory.getLogger(Keeper.class);
    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long TURN_NANOS = TimeUnit.MILLISECONDS.toNanos(30);

    /** The share of a core for work that makes reads faster at once, or that frees space. */
    private static final double URGENT_CORES = 0.5;

    /** The share for other work. Under uniform reads no fill pays for itself, so this bounds what fills can cost. */
    private static final double ROUTINE_CORES = 0.04;

    /**
     * The share for fills of little lead, times the hit rate. A high hit rate shows that the reads are skewed, so that
     * such fills do pay, and the hits have saved more CPU time than the fills take.
     */
    private static final double EARNED_CORES = 0.25;

    private final TieredHeap heap;
    private final Worker worker;
    private final CompressionUpkeep compression;
    private double cores = URGENT_CORES;
    private boolean moreIsDue;

    Keeper(TieredHeap heap, String heapName) {
        this.heap = heap;
        this.compression = new CompressionUpkeep(heap.home.settings());
        this.worker = new Worker("PmemHotCopy-" + heapName, IDLE_NANOS, () -> cores, this::round);
    }

    void start() {
        worker.start();
    }

    void stop() {
        worker.stop();
    }

    private boolean round() {
        moreIsDue = false;
        heap.releaseAbandoned();
        List<HotCopy> copies = new ArrayList<>();
        for (TieredTable table : heap.tables()) {
            table.starting.attemptIfDue(() -> table.review(heap));
            Optional.ofNullable(table.copy())
                    .filter(copy -> copy.heap.equals(heap))
                    .ifPresent(copies::add);
        }
        Room room = new Room(heap.store(), copies);
        heap.admission.review(room);
        makeRoom(room, turn(URGENT_CORES));
        for (HotCopy copy : copies) {
            work(copy, room, () -> moreIsDue |= copy.upkeep.doUrgentWork(room, turn(URGENT_CORES)));
            work(
                    copy,
                    room,
                    () -> moreIsDue |= compression.recompressSome(copy.generation(), turn(URGENT_CORES))
                            || compression.reviewIfDue(copy.generation(), turn(URGENT_CORES)));
            work(copy, room, () -> moreIsDue |= copy.upkeep.doRoutineWork(room, turn(ROUTINE_CORES)));
        }
        admit(room);
        return moreIsDue;
    }

    /** Returns the pace of a turn, which may sleep, and returns false when the turn is over. */
    private BooleanSupplier turn(double share) {
        cores = share;
        long endNanos = System.nanoTime() + TURN_NANOS;
        return () -> worker.pace() && System.nanoTime() - endNanos < 0;
    }

    private void admit(Room room) {
        BooleanSupplier pace = turn(cores);
        double usualCores = Math.max(ROUTINE_CORES, EARNED_CORES * heap.admission.hitRate());
        for (Admission.Miss next = heap.admission.nextMiss(); next != null; next = heap.admission.nextMiss()) {
            Admission.Miss miss = next;
            if (room.copies().contains(miss.copy)) {
                work(miss.copy, room, () -> cores = heap.admission.admit(miss, room) ? URGENT_CORES : usualCores);
                makeRoom(room, pace);
            }
            if (!pace.getAsBoolean()) {
                moreIsDue = true;
                return;
            }
        }
    }

    private void makeRoom(Room room, BooleanSupplier pace) {
        if (!room.isExceeded()) {
            return;
        }
        for (HotCopy copy : room.copies()) {
            if (room.exceedsWholeLimit(copy) && !copy.isPartial()) {
                work(copy, room, () -> copy.upkeep.ranOutOfRoom(room));
            }
        }
        AtomicBoolean hasEvicted = new AtomicBoolean(true);
        while (room.isExceeded() && hasEvicted.getAndSet(false)) {
            HotCopy copy = room.pickPartial();
            if (copy != null) {
                work(copy, room, () -> hasEvicted.set(heap.admission.evictOne(copy, room)));
            }
            if (!pace.getAsBoolean()) {
                moreIsDue |= hasEvicted.get();
                return;
            }
        }
    }

    /** Runs work on a copy, unless the copy has been abandoned or its job is pausing after a failure. */
    private void work(HotCopy copy, Room room, Runnable work) {
        if (!copy.equals(copy.table.copy())) {
            return;
        }
        copy.table.upkeep.attemptIfDue(() -> {
            try {
                work.run();
            } catch (RuntimeException e) {
                copy.upkeep.stepFailed();
                if (Damage.is(e)) {
                    copy.readFailed(e);
                } else if (copy.generation().isRetired() || !copy.table.table.isOpen()) {
                    // A DROP makes the table unreadable some time before it abandons the copy.
                    LOG.debug("{} was dropped, or its hot copy abandoned, during the copy's upkeep", copy.table, e);
                } else if (e instanceof HeapFullException && !copy.isPartial()) {
                    copy.upkeep.ranOutOfRoom(room);
                } else {
                    throw e;
                }
            }
        });
    }
}
