package io.cassandrapmem.node.shortpath.replica;

import io.cassandrapmem.node.table.HeapMemtable;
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

/** One attempt to apply a small update to this node's copy of a partition, on an event loop. Not thread-safe. */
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
     * Returns whether a small write to the table needs nothing but its own commit in the heap: no view update, no commit
     * log entry and no wait for space.
     */
    public static boolean isPossible(ColumnFamilyStore table) {
        return !table.viewManager.hasViews()
                && !table.isRowCacheEnabled()
                && takesWritesAtOnce(table.getCurrentMemtable())
                && DatabaseDescriptor.getMaxMutationSize() >= AMPLE_MUTATION_BYTES;
    }

    /**
     * Applies and records the update of a mutation, and returns false if the mutation stage must do that. The stage may
     * then apply the mutation a second time, which changes nothing, because a mutation carries its timestamps and list
     * positions. The caller has checked {@link #isPossible}.
     */
    public static boolean tryAsReplica(ColumnFamilyStore table, PartitionUpdate update) {
        LocalWrite write = new LocalWrite(table, update);
        try {
            boolean isApplied = write.tryApply();
            if (isApplied) {
                write.record();
            }
            return isApplied;
        } catch (RuntimeException | AssertionError | InternalError e) {
            LOG.debug("The mutation stage is left to meet this failure again, and to report it", e);
            return false;
        }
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
