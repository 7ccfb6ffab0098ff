package io.cassandrapmem.node.shortpath.replica;

import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.storage.store.CommitQueue;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.metrics.TableMetrics;
import org.apache.cassandra.utils.concurrent.OpOrder;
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
     * Returns whether a small write to the table needs nothing but its own commit in the heap: no view update, no
     * commit log entry and no wait for space.
     */
    public static boolean isPossible(ColumnFamilyStore table) {
        return !table.viewManager.hasViews()
                && !table.isRowCacheEnabled()
                && takesWritesAtOnce(table.getCurrentMemtable())
                && DatabaseDescriptor.getMaxMutationSize() >= AMPLE_MUTATION_BYTES;
    }

    /**
     * Applies and records the update of a mutation, at once or through the heap's {@link CommitQueue}. The caller has
     * checked {@link #isPossible}. An update that has not been applied is left to the mutation stage. The stage may
     * then apply the mutation a second time, which changes nothing, because a mutation carries its timestamps and list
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
            Memtable memtable = table.getTracker().getMemtableFor(group, null);
            if (takesWritesAtOnce(memtable)) {
                queue = ((HeapMemtable) memtable).tryQueue(update, isApplied -> {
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
     * Applies the update if {@link HeapMemtable#tryPut} can, and returns whether it was applied. The caller has checked
     * {@link #isPossible}. Joins Cassandra's write order as every write does, so that a memtable switch waits for this
     * write.
     */
    public boolean tryApply() {
        try (OpOrder.Group group = Keyspace.writeOrder.start()) {
            Memtable memtable = table.getTracker().getMemtableFor(group, null);
            return takesWritesAtOnce(memtable) && ((HeapMemtable) memtable).tryPut(update);
        }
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

    private static boolean takesWritesAtOnce(Memtable memtable) {
        return memtable instanceof HeapMemtable && ((HeapMemtable) memtable).takesWritesAtOnce();
    }
}
