package io.cassandrapmem.node.shortpath.replica;

import io.cassandrapmem.node.table.ShortPathMemtable;
import io.cassandrapmem.storage.store.CommitQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.cassandra.config.Config;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.metrics.TableMetrics;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One attempt to apply a small update to this node's copy of a partition, for an event loop. Immutable. */
public final class LocalWrite {
    private static final Logger LOG = LoggerFactory.getLogger(LocalWrite.class);
    /**
     * The short path does not measure mutations. With a {@code max_mutation_size} below this value, even a request that
     * is small enough for the short path would need measuring, so all writes are declined.
     */
    private static final int AMPLE_MUTATION_BYTES = 1 << 20;

    private final ColumnFamilyStore table;
    private final PartitionUpdate update;
    private final long startNanos = System.nanoTime();

    public LocalWrite(ColumnFamilyStore table, PartitionUpdate update) {
        this.table = table;
        this.update = update;
    }

    /**
     * Returns whether a small write to the table needs nothing but its commit in the heap, and perhaps an append to the
     * commit log: no view update, and no wait for space or for the commit log.
     */
    public static boolean isPossible(ColumnFamilyStore table) {
        return !table.viewManager.hasViews()
                && !table.isRowCacheEnabled()
                && ifReady(table.getCurrentMemtable()) != null
                && DatabaseDescriptor.getMaxMutationSize() >= AMPLE_MUTATION_BYTES;
    }

    /**
     * Applies and records the update of a mutation, at once or through the heap's {@link CommitQueue}. The caller has
     * checked {@link #isPossible}. An update that has not been applied is left to the mutation stage. The stage may
     * then log and apply the mutation a second time, which changes nothing, because a mutation carries its timestamps and list
     * positions.
     *
     * @param listener is called exactly once if this method returns true: before it returns, or on a committer's thread
     * @return false if the update has been neither applied nor queued
     */
    public boolean start(CommitQueue.Listener listener) {
        try {
            if (!tryApply()) {
                return tryQueue(listener);
            }
            record();
        } catch (RuntimeException | AssertionError | InternalError e) {
            LOG.debug("The mutation stage is left to meet this failure again, and to report it", e);
            return false;
        }
        listener.onOutcome(true);
        return true;
    }

    /** Stays in Cassandra's write order until the outcome, so that no spill or TRUNCATE overtakes the queued update. */
    private boolean tryQueue(CommitQueue.Listener listener) {
        OpOrder.Group group = Keyspace.writeOrder.start();
        CommitQueue queue = null;
        try {
            ShortPathMemtable memtable = log(group, any -> true);
            if (memtable != null) {
                queue = memtable.tryQueue(update, isApplied -> {
                    group.close();
                    try {
                        if (isApplied) {
                            record();
                        }
                    } finally {
                        listener.onOutcome(isApplied);
                    }
                });
            }
        } finally {
            if (queue == null) {
                group.close();
            }
        }
        if (queue != null) {
            Turn.wakeSoon(queue, queue::wake);
        }
        return queue != null;
    }

    /**
     * Applies the update if {@link ShortPathMemtable#tryPut} can, and returns whether it was applied. The caller has
     * checked {@link #isPossible}. Joins Cassandra's write order as every write does, so that a memtable switch waits
     * for this write.
     *
     * <p>The update may have been logged even if the result is false. The caller must then apply this same update, and
     * must not build another from the request: a replay would apply both, and append to a list twice.
     */
    public boolean tryApply() {
        try (OpOrder.Group group = Keyspace.writeOrder.start()) {
            ShortPathMemtable memtable =
                    log(group, next -> next.generation().store().heap().commitsAtOnce());
            return memtable != null && memtable.tryPut(update);
        } catch (RuntimeException | AssertionError | InternalError e) {
            LOG.debug("The mutation stage is left to meet this failure again, and to report it", e);
            return false;
        }
    }

    /**
     * Appends the update to the commit log if its memtable needs that, and returns the memtable that must take the
     * update. Returns null if that memtable cannot do so at once.
     *
     * @param isPromising whether the attempt is likely enough to succeed to be worth an entry in the commit log
     */
    private @Nullable ShortPathMemtable log(OpOrder.Group group, Predicate<ShortPathMemtable> isPromising) {
        ShortPathMemtable memtable = ifReady(table.getTracker().getMemtableFor(group, null));
        if (memtable == null || !memtable.logsShortWrites()) {
            return memtable;
        }
        if (!isPromising.test(memtable)) {
            return null;
        }
        // During a switch, the position decides which memtable's flush releases the entry.
        CommitLogPosition position = CommitLog.instance.add(new Mutation(update));
        return memtable.equals(table.getTracker().getMemtableFor(group, position)) ? memtable : null;
    }

    /** Updates the metrics that Cassandra's local write would have updated, after the update has been applied. */
    public void record() {
        TableMetrics metrics = table.metric;
        metrics.writeLatency.addNano(System.nanoTime() - startNanos);
        metrics.topWritePartitionFrequency.addSample(update.partitionKey().getKey(), 1);
        if (metrics.topWritePartitionSize.isEnabled()) {
            metrics.topWritePartitionSize.addSample(update.partitionKey().getKey(), update.dataSize());
        }
        StorageHook.instance.reportWrite(update.metadata().id, update);
    }

    /** Returns the memtable if it takes a small update without any wait, and otherwise null. */
    private static @Nullable ShortPathMemtable ifReady(Memtable candidate) {
        ShortPathMemtable memtable = ShortPathMemtable.of(candidate);
        return memtable != null && memtable.takesWritesAtOnce() && (!memtable.logsShortWrites() || logsAtOnce())
                ? memtable
                : null;
    }

    /** An append waits in batch or group mode, when a periodic sync is overdue, and when no next segment is ready. */
    private static boolean logsAtOnce() {
        long nearlyOverdueNanos =
                TimeUnit.MILLISECONDS.toNanos(DatabaseDescriptor.getPeriodicCommitLogSyncBlock()) / 10 * 9;
        return DatabaseDescriptor.getCommitLogSync() == Config.CommitLogSync.periodic
                && CommitLog.instance.segmentManager.hasSpareSegment()
                && CommitLog.instance.hasSyncedSince(System.nanoTime() - nearlyOverdueNanos);
    }
}
