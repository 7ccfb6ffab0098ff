package io.cassandrapmem.node.shortpath;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.table.HeapMemtable;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.UpdateParameters;
import org.apache.cassandra.cql3.Validation;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.locator.EndpointsForRange;
import org.apache.cassandra.metrics.ClientRequestSizeMetrics;
import org.apache.cassandra.metrics.ClientRequestsMetricsHolder;
import org.apache.cassandra.metrics.ClientWriteRequestMetrics;
import org.apache.cassandra.metrics.TableMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.service.disk.usage.DiskUsageBroadcaster;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/**
 * Runs an INSERT, UPDATE or DELETE of one row, or a DELETE of the whole partition, in a small partition of which this
 * node is the only replica. The write must need nothing but its own commit in the heap: no condition, read, trigger,
 * view update or commit log entry.
 *
 * <p>Immutable. All event loops share a plan.
 */
final class WritePlan extends StatementPlan {
    /**
     * The short path does not measure mutations. With a {@code max_mutation_size} below this value, even a request that
     * is small enough for the short path would need measuring, so all writes are declined.
     */
    private static final int AMPLE_MUTATION_BYTES = 1 << 20;

    private final ModificationStatement write;
    private final StatementRestrictions restrictions;
    private final boolean writesOneRow;

    WritePlan(ColumnFamilyStore table, ModificationStatement write) {
        super(table);
        this.write = write;
        this.restrictions = write.getRestrictions();
        this.writesOneRow = !restrictions.keyIsInRelation()
                && !restrictions.clusteringKeyRestrictionsHasIN()
                && !write.hasSlices()
                && !write.hasConditions()
                && !write.requiresRead()
                && !write.isCounter()
                && callsOnlyNativeFunctions(write)
                && DatabaseDescriptor.getMaxMutationSize() >= AMPLE_MUTATION_BYTES;
    }

    @Override
    @Nullable
    ResultMessage execute(QueryState state, QueryOptions options) {
        if (!writesOneRow
                || !table.metadata().triggers.isEmpty()
                || table.viewManager.hasViews()
                || table.isRowCacheEnabled()
                || !takesWritesAtOnce(table.getCurrentMemtable())
                // The disk usage guardrail rate-limits its warnings. If it ran here and the request were then declined,
                // the client would lose the warning.
                || DiskUsageBroadcaster.instance.hasStuffedOrFullNode()) {
            return null;
        }
        long startNanos = System.nanoTime();
        ClientState client = state.getClientState();
        ConsistencyLevel level = options.getConsistency();
        DecoratedKey key = onlyKey(restrictions, options, client);
        if (!isOnlyReplica(key, level)) {
            return null;
        }
        write.validate(client);
        Guardrails.writeConsistencyLevels.guard(EnumSet.of(level, options.getSerialConsistency()), client);

        write.validateTimestamp(state, options);
        PartitionUpdate update = build(key, state, options);
        update.validateIndexedColumns(client);
        long builtNanos = System.nanoTime();
        if (!tryApply(update)) {
            return null;
        }
        long endNanos = System.nanoTime();
        record(update, level, endNanos - builtNanos, endNanos - startNanos);
        return new ResultMessage.Void();
    }

    private boolean isOnlyReplica(DecoratedKey key, ConsistencyLevel level) {
        EndpointsForRange replicas = replicasIfSelfSuffices(key, level);
        return replicas != null
                && replicas.size() == 1
                && StorageService.instance
                        .getTokenMetadata()
                        .pendingEndpointsForToken(key.getToken(), write.keyspace())
                        .isEmpty();
    }

    private PartitionUpdate build(DecoratedKey key, QueryState state, QueryOptions options) {
        ClientState client = state.getClientState();
        Clustering<?> clustering = restrictions.hasClusteringColumnsRestrictions()
                ? Iterables.getOnlyElement(write.createClustering(options, client))
                : Clustering.EMPTY;
        UpdateParameters parameters = new UpdateParameters(
                write.metadata,
                write.updatedColumns(),
                client,
                options,
                write.getTimestamp(options.getTimestamp(state), options),
                options.getNowInSeconds(state),
                write.getTimeToLive(options),
                null);
        Validation.validateKey(write.metadata, key.getKey());
        clustering.validate();
        PartitionUpdate.Builder update = new PartitionUpdate.Builder(write.metadata, key, write.updatedColumns(), 1);
        write.addUpdateForKey(update, clustering, parameters);
        return update.build();
    }

    /**
     * Applies the update if that needs no waiting, and returns whether it was applied. Joins Cassandra's write order as
     * every write does, so that a memtable switch waits for this write.
     */
    private boolean tryApply(PartitionUpdate update) {
        try (OpOrder.Group group = Keyspace.writeOrder.start()) {
            Memtable memtable = table.getTracker().getMemtableFor(group, null);
            return takesWritesAtOnce(memtable) && ((HeapMemtable) memtable).tryPut(update);
        }
    }

    private static boolean takesWritesAtOnce(Memtable memtable) {
        return memtable instanceof HeapMemtable && ((HeapMemtable) memtable).takesWritesAtOnce();
    }

    private void record(PartitionUpdate update, ConsistencyLevel level, long replicaNanos, long coordinatorNanos) {
        TableMetrics metrics = table.metric;
        int sizeBytes = update.dataSize();
        metrics.writeLatency.addNano(replicaNanos);
        metrics.coordinatorWriteLatency.update(coordinatorNanos, TimeUnit.NANOSECONDS);
        metrics.topWritePartitionFrequency.addSample(update.partitionKey().getKey(), 1);
        metrics.topWritePartitionSize.addSample(update.partitionKey().getKey(), sizeBytes);
        StorageHook.instance.reportWrite(write.metadata.id, update);
        ClientRequestSizeMetrics.recordRowAndColumnCountMetrics(update);
        ClientRequestsMetricsHolder.writeMetrics.localRequests.mark();
        for (ClientWriteRequestMetrics requests : List.of(
                ClientRequestsMetricsHolder.writeMetrics, ClientRequestsMetricsHolder.writeMetricsForLevel(level))) {
            requests.mutationSize.update(sizeBytes);
            requests.addNano(coordinatorNanos);
        }
    }
}
