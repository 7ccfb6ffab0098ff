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
import java.util.function.Predicate;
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
 * Makes sure that a generation's rows reach its table's views, and that nothing else does. A write goes through these steps:
 *
 * <ol>
 *   <li>The base row commits, together with a record of the views' updates in the {@link ViewLog}.
 *   <li>The updates are sent as Cassandra sends them. They may then be in the commit log, and not yet synced.
 *   <li>A review removes the record, once the commit log has been synced.
 * </ol>
 *
 * <p>If step 2 fails, or a start finds records, the review first puts their updates in Cassandra's batch log, which delivers them.
 * An update has its timestamps, so to deliver one twice changes nothing.
 */
final class ViewUpdates {
    /** What the batch log and the commit log add to an update, at most. */
    private static final int BATCH_OVERHEAD_BYTES = 512;

    private static final int BATCH_BYTES = 1 << 20;
    private static final long SYNC_POLL_MILLIS = 5;
    private static final long SYNC_LIMIT_NANOS = TimeUnit.SECONDS.toNanos(10);

    /** Cassandra's code lies between {@link Write#write} and the memtable's put, and passes nothing else on. */
    private static final ThreadLocal<ViewLog.@Nullable Addition> CURRENT = new ThreadLocal<>();

    private final ViewLog log;
    private final TableGate gate;

    /** The numbers of the writes under way. Its monitor guards it and the next two fields. */
    private final NavigableSet<Long> writing = new TreeSet<>();

    private long nextNumber;
    /** The highest number of a record whose updates may not have been sent. */
    private long lastUnsent;

    /** The records before this number have been sent, or put in the batch log. This object's monitor guards these three. */
    private long sentBefore;

    private long sentNanos;
    private long removedBefore;

    ViewUpdates(ViewLog log, TableGate gate) {
        this.log = log;
        this.gate = gate;
        this.lastUnsent = log.lastNumber();
        this.nextNumber = lastUnsent + 1;
    }

    /** The record that must commit with the base row that this thread is writing, if there is one. */
    static ViewLog.@Nullable Addition current() {
        return CURRENT.get();
    }

    ViewWrite newWrite() {
        return new Write();
    }

    /** Takes the records of writes that have ended a step further. It waits for no sync. */
    synchronized void review() {
        if (removedBefore < sentBefore && CommitLog.instance.hasSyncedSince(sentNanos)) {
            removeSent();
        }
        if (removedBefore == sentBefore) {
            // In a turn, so that a TRUNCATE, which the batch log honours, comes wholly before or after.
            sendEnded(gate::tryTurn);
        }
    }

    /**
     * Returns once the views no longer depend on the generation, which must take no more writes.
     *
     * @throws JobBlockedException if the commit log does not sync
     */
    synchronized void settle() {
        sendEnded(resend -> {
            resend.run();
            return true;
        });
        long startNanos = System.nanoTime();
        while (removedBefore < sentBefore && !CommitLog.instance.hasSyncedSince(sentNanos)) {
            if (System.nanoTime() - startNanos > SYNC_LIMIT_NANOS) {
                throw new JobBlockedException(
                        "the commit log, which holds updates of the table's views, does not sync.");
            }
            Uninterruptibles.sleepUninterruptibly(SYNC_POLL_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    /** For a node that has been drained, and so has synced its commit log. Records that were not sent stay for the next start. */
    synchronized void close() {
        synchronized (writing) {
            sentBefore = lastUnsent < sentBefore ? endedBefore() : sentBefore;
        }
        if (removedBefore < sentBefore) {
            removeSent();
        }
    }

    /** @param runner runs the work that it is given, or answers false */
    private void sendEnded(Predicate<Runnable> runner) {
        long end;
        boolean anyUnsent;
        synchronized (writing) {
            end = endedBefore();
            anyUnsent = lastUnsent >= sentBefore;
        }
        Runnable resend = () -> putInBatchLog(log.between(sentBefore, end));
        if (end > sentBefore && (!anyUnsent || runner.test(resend))) {
            sentBefore = end;
            sentNanos = MonotonicClock.Global.preciseTime.now();
            CommitLog.instance.requestExtraSync();
        }
    }

    private long endedBefore() {
        return writing.isEmpty() ? nextNumber : writing.first();
    }

    private void removeSent() {
        log.removeBefore(sentBefore);
        removedBefore = sentBefore;
    }

    /** Cassandra replays few large batches much faster than many small ones. Each must fit in one entry of the commit log. */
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

    private final class Write implements ViewWrite {
        private final List<Mutation> updates = new ArrayList<>();
        private Runnable send = () -> {};

        @Override
        public void defer(Collection<Mutation> deferred, Runnable sending) {
            for (Mutation mutation : deferred) {
                // One for each view, so that the others survive a view's DROP.
                for (PartitionUpdate update : mutation.getPartitionUpdates()) {
                    Mutation single = new Mutation(update);
                    // An update that can never be sent fails the write before the base row is written, as on stock.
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
            synchronized (writing) {
                number = nextNumber++;
                writing.add(number);
            }
            boolean sent = false;
            try {
                writeBase(base, new ViewLog.Addition(number, bytes));
                send.run();
                sent = true;
            } finally {
                synchronized (writing) {
                    lastUnsent = sent ? lastUnsent : Math.max(lastUnsent, number);
                    writing.remove(number);
                }
            }
        }

        private void writeBase(Runnable base, ViewLog.Addition record) {
            CURRENT.set(record);
            try {
                base.run();
            } finally {
                CURRENT.remove();
            }
        }
    }
}
