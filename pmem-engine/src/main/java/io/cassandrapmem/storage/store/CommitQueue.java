package io.cassandrapmem.storage.store;

import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.storage.partition.MergeTooLongException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Commits small updates to one heap for threads that must wait neither for a disk nor for a shard's lock. A
 * <b>committer</b> takes all updates that wait, merges each in a commit of its own, waits for the one sync that makes
 * them all durable, and then reports each outcome. With {@value #COMMITTERS} committers, one merges while the other
 * waits for its sync.
 *
 * <p>Thread-safe. Every update that {@link #offer} accepts gets exactly one outcome, once {@link #wake} has been
 * called. No update is reported as applied before it is durable and visible.
 */
public final class CommitQueue {
    public static final int COMMITTERS = 2;

    /** Bounds the Java heap that waiting updates take. Callers limit the size of each update to a few kilobytes. */
    static final int CAPACITY = 2048;

    private static final Logger LOG = LoggerFactory.getLogger(CommitQueue.class);

    private final BlockingQueue<Write> waiting = new ArrayBlockingQueue<>(CAPACITY);
    private final Executor committers;
    /** Whether the executor has a task that has not yet begun to take updates. */
    private final AtomicBoolean isTaskPending = new AtomicBoolean();

    /** Receives the outcome of an update, on a committer's thread. It must not block. */
    public interface Listener {
        /**
         * Reports that the update is durable, or else that it is left to {@link Generation#put}. That method waits for
         * as long as the merge takes, and throws if the failure recurs.
         *
         * @param isApplied if false, nothing of the update has been written, unless a failed sync has stopped the heap
         */
        void onOutcome(boolean isApplied);
    }

    /** Creates a queue on an executor that has {@value #COMMITTERS} threads and never rejects a task. */
    public CommitQueue(Executor committers) {
        this.committers = committers;
    }

    /**
     * Adds an update without blocking, and returns false if the queue is full. The caller must then {@link #wake} the
     * queue.
     */
    public boolean offer(Generation generation, PartitionUpdate update, Listener listener) {
        return waiting.offer(new Write(generation, update, listener));
    }

    /** Makes sure that a committer takes the updates that wait now. One call may follow many offers. */
    public void wake() {
        if (!isTaskPending.getAndSet(true)) {
            try {
                committers.execute(this::commitWaiting);
            } catch (RuntimeException | Error noThread) {
                // Let the next call try again.
                isTaskPending.set(false);
                throw noThread;
            }
        }
    }

    private void commitWaiting() {
        isTaskPending.set(false);
        List<Write> group = new ArrayList<>();
        waiting.drainTo(group);
        try {
            group.forEach(write -> attempt(write::submit));
            group.forEach(write -> attempt(write::await));
        } finally {
            group.forEach(Write::report);
        }
    }

    private static void attempt(Runnable step) {
        try {
            step.run();
        } catch (MergeTooLongException e) {
            LOG.trace("An update is left to a thread on which a long merge delays no other update");
        } catch (RuntimeException | AssertionError | InternalError e) {
            LOG.debug("The ordinary write is left to meet this failure again, and to report it", e);
        }
    }

    /** Only one committer uses a write after the write has been queued. */
    private static final class Write {
        private final Generation generation;
        private final PartitionUpdate update;
        private final Listener listener;
        /** Null unless the update's commit has been submitted. */
        private @Nullable Shard shard;

        private long ticket;
        private boolean isApplied;

        Write(Generation generation, PartitionUpdate update, Listener listener) {
            this.generation = generation;
            this.update = update;
            this.listener = listener;
        }

        void submit() {
            Put put = new Put(generation, update);
            put.trySubmit().ifPresent(submitted -> {
                shard = put.shard;
                ticket = submitted;
            });
        }

        void await() {
            if (shard != null) {
                shard.await(ticket);
                isApplied = true;
            }
        }

        void report() {
            try {
                listener.onOutcome(isApplied);
            } catch (RuntimeException | AssertionError e) {
                LOG.error("The outcome of a write to {} could not be reported", update.metadata(), e);
            }
        }
    }
}
