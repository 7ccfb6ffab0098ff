package io.cassandrapmem.node.table;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.overlay.ViewWrite;
import io.cassandrapmem.storage.store.ViewLog;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.batchlog.Batch;
import org.apache.cassandra.batchlog.BatchlogManager;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.MonotonicClock;
import org.apache.cassandra.utils.TimeUUID;
import org.jspecify.annotations.Nullable;

/**
 * Ensures that a table's materialized views receive the updates of every base write that commits in a generation, and
 * of no base write that does not commit. A write goes through these steps:
 *
 * <ol>
 *   <li>The base row commits, together with a numbered record of the views' updates in the {@link ViewLog}.
 *   <li>The updates are sent by Cassandra's usual code. They may then be in a part of the commit log that has not been
 *       synced yet.
 *   <li>{@link #review} removes the record, once the commit log has been synced.
 * </ol>
 *
 * <p>If step 2 fails, or records are found at startup, the review first puts their updates in Cassandra's batch log,
 * which delivers them. An update carries its timestamps, so delivering it twice changes nothing.
 *
 * <p>Invariant: {@code removedBefore <= sentBefore <= endedBefore() <= nextNumber}, and none of these decreases.
 *
 * <p>Writer threads take only the monitor of {@link #activeWrites}, and briefly. The review thread, a spill and the
 * shutdown take this object's monitor, and inside it the monitor of {@code activeWrites} or a turn of the table's gate.
 */
final class ViewUpdates {
    /** An upper bound of the bytes that the batch log and the commit log add to an update. */
    private static final int BATCH_OVERHEAD_BYTES = 512;

    private static final int BATCH_BYTES = 1 << 20;
    private static final long SYNC_POLL_MILLIS = 5;
    private static final long SYNC_LIMIT_NANOS = TimeUnit.SECONDS.toNanos(10);

    /**
     * Carries the record from {@link Write#write} to {@link HeapMemtable#put}. Cassandra's code runs between the two,
     * and has no parameter that could carry the record.
     */
    private static final ThreadLocal<ViewLog.@Nullable NewRecord> CURRENT = new ThreadLocal<>();

    private final ViewLog log;
    private final TableGate gate;

    /** The record numbers of the writes that are under way. */
    @GuardedBy("itself")
    private final NavigableSet<Long> activeWrites = new TreeSet<>();

    @GuardedBy("activeWrites")
    private long nextNumber;
    /** The highest number of a record whose updates may not have been sent, or -1 if there has been no such record. */
    @GuardedBy("activeWrites")
    private long lastUnsent;

    /** The updates of all records with a lower number have been sent, or put in the batch log. */
    @GuardedBy("this")
    private long sentBefore;

    /**
     * When {@link #sentBefore} was last advanced by {@link #sendEndedWrites}. A commit log sync after this time makes
     * the sent updates durable.
     */
    @GuardedBy("this")
    private long sentNanos;
    /** All records with a lower number have been removed from the view log. */
    @GuardedBy("this")
    private long removedBefore;

    ViewUpdates(ViewLog log, TableGate gate) {
        this.log = log;
        this.gate = gate;
        this.lastUnsent = log.lastNumber();
        this.nextNumber = lastUnsent + 1;
    }

    /**
     * Returns the record that must commit with the base row that this thread is writing, or null if the write updates
     * no view.
     */
    static ViewLog.@Nullable NewRecord current() {
        return CURRENT.get();
    }

    ViewWrite newWrite() {
        return new Write();
    }

    /**
     * Removes the records whose updates are durable, and then begins the same for the writes that have ended since.
     * Does not wait for a commit log sync: a later call removes those records.
     */
    synchronized void review() {
        if (removedBefore < sentBefore && CommitLog.instance.hasSyncedSince(sentNanos)) {
            removeSent();
        }
        if (removedBefore == sentBefore) {
            // Write to the batch log within a turn of the gate, so that a TRUNCATE happens entirely before or after the
            // write. Replay of the batch log skips batches that are older than a TRUNCATE.
            sendEndedWrites(gate::tryTurn);
        }
    }

    /**
     * Sends any remaining updates and waits until the commit log has been synced, so that the views no longer depend on
     * the generation's records. The generation must take no more writes.
     *
     * @throws JobBlockedException if the commit log does not sync in time
     */
    @SuppressWarnings("GuardedBy") // The lambda runs on this thread, under the monitor.
    synchronized void sendAllAndAwaitSync() {
        sendEndedWrites(resend -> {
            resend.run();
            return true;
        });
        await(() -> removedBefore == sentBefore || CommitLog.instance.hasSyncedSince(sentNanos));
    }

    /**
     * Reviews until the records of the writes that have ended by now are removed.
     *
     * @throws JobBlockedException if the commit log does not sync in time
     */
    void removeEnded() {
        long end;
        synchronized (activeWrites) {
            end = endedBefore();
        }
        await(() -> {
            synchronized (this) {
                review();
                return removedBefore >= end;
            }
        });
    }

    private static void await(BooleanSupplier areUpdatesDurable) {
        for (long startNanos = System.nanoTime(); !areUpdatesDurable.getAsBoolean(); ) {
            if (System.nanoTime() - startNanos > SYNC_LIMIT_NANOS) {
                throw new JobBlockedException(
                        "the commit log, which holds updates of the table's views, does not sync.");
            }
            Uninterruptibles.sleepUninterruptibly(SYNC_POLL_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    /**
     * Removes the records of sent updates without waiting for a sync. The node must have been drained, which syncs its
     * commit log. Records whose updates may not have been sent stay for the next start.
     */
    synchronized void close() {
        synchronized (activeWrites) {
            sentBefore = lastUnsent < sentBefore ? endedBefore() : sentBefore;
        }
        if (removedBefore < sentBefore) {
            removeSent();
        }
    }

    /**
     * Advances {@link #sentBefore} past the writes that have ended, and requests a commit log sync. If any of those
     * writes may not have sent its updates, the updates of all of them are first put in the batch log.
     *
     * @param runner runs the given write to the batch log and returns true, or returns false without running it, in
     *     which case nothing advances
     */
    @GuardedBy("this")
    private void sendEndedWrites(Predicate<Runnable> runner) {
        long end;
        boolean anyUnsent;
        synchronized (activeWrites) {
            end = endedBefore();
            anyUnsent = lastUnsent >= sentBefore;
        }
        long first = sentBefore;
        assert removedBefore <= first && first <= end : "record numbers out of order";
        Runnable resend = () -> putInBatchLog(log.between(first, end));
        if (end > sentBefore && (!anyUnsent || runner.test(resend))) {
            sentBefore = end;
            sentNanos = MonotonicClock.Global.preciseTime.now();
            CommitLog.instance.requestExtraSync();
        }
    }

    /** Returns the lowest number of a write that is under way or yet to begin. All lower writes have ended. */
    @GuardedBy("activeWrites")
    private long endedBefore() {
        return activeWrites.isEmpty() ? nextNumber : activeWrites.first();
    }

    @GuardedBy("this")
    private void removeSent() {
        log.removeBefore(sentBefore);
        removedBefore = sentBefore;
    }

    /**
     * Puts the records' updates in the batch log, in large batches, because Cassandra replays a few large batches much
     * faster than many small batches. Each batch must fit in one commit log entry.
     */
    private static void putInBatchLog(Iterator<byte[]> records) {
        List<Mutation> batch = new ArrayList<>();
        long batchBytes = 0;
        while (records.hasNext()) {
            for (Mutation update : ViewRecords.decode(records.next())) {
                long bytes = (long) update.serializedSize(MessagingService.current_version) + BATCH_OVERHEAD_BYTES;
                if (batchBytes + bytes > Math.min(BATCH_BYTES, DatabaseDescriptor.getMaxMutationSize())) {
                    storeAndClear(batch);
                    batchBytes = 0;
                }
                batch.add(update);
                batchBytes += bytes;
            }
        }
        storeAndClear(batch);
    }

    private static void storeAndClear(List<Mutation> batch) {
        if (!batch.isEmpty()) {
            BatchlogManager.store(
                    Batch.createLocal(TimeUUID.Generator.nextTimeUUID(), FBUtilities.timestampMicros(), batch));
            batch.clear();
        }
    }

    /** One write of a base row with its view updates. Not thread-safe: only the writing thread uses it. */
    private final class Write implements ViewWrite {
        private final List<Mutation> updates = new ArrayList<>();
        private Runnable send = () -> {};

        @Override
        public void defer(Collection<Mutation> deferred, Runnable sending) {
            for (Mutation mutation : deferred) {
                // Store one mutation for each view, so that dropping a view does not make the updates of the other
                // views unreadable.
                for (PartitionUpdate update : mutation.getPartitionUpdates()) {
                    Mutation single = new Mutation(update);
                    // An update that is too large to send fails the write before the base row is written, as it does
                    // with a stock memtable.
                    single.validateSize(MessagingService.current_version, BATCH_OVERHEAD_BYTES);
                    updates.add(single);
                }
            }
            send = sending;
        }

        @Override
        public void write(Runnable base) {
            if (updates.isEmpty()) {
                base.run();
                return;
            }
            byte[] bytes = ViewRecords.encode(updates);
            long number;
            synchronized (activeWrites) {
                number = nextNumber++;
                activeWrites.add(number);
            }
            boolean sent = false;
            try {
                writeBase(base, new ViewLog.NewRecord(number, bytes));
                send.run();
                sent = true;
            } finally {
                synchronized (activeWrites) {
                    lastUnsent = sent ? lastUnsent : Math.max(lastUnsent, number);
                    activeWrites.remove(number);
                }
            }
        }

        private void writeBase(Runnable base, ViewLog.NewRecord record) {
            CURRENT.set(record);
            try {
                base.run();
            } finally {
                CURRENT.remove();
            }
        }
    }
}
