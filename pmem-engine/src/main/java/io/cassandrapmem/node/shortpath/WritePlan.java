package io.cassandrapmem.node.shortpath;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.coordinator.CoordinatorMetrics;
import io.cassandrapmem.node.shortpath.coordinator.ReplicatedWrite;
import io.cassandrapmem.node.shortpath.replica.LocalWrite;
import java.util.EnumSet;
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
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.locator.EndpointsForRange;
import org.apache.cassandra.locator.ReplicaPlan;
import org.apache.cassandra.locator.ReplicaPlans;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.service.disk.usage.DiskUsageBroadcaster;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/**
 * Runs an INSERT, UPDATE or DELETE of one row, or a DELETE of the whole partition. The write must need no condition,
 * read, trigger, view update or commit log entry. If this node is the only replica, the plan commits at once, and
 * declines a partition that is not small. Any other write becomes a {@link ReplicatedWrite}.
 *
 * <p>Immutable. All event loops share a plan.
 */
final class WritePlan extends StatementPlan {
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
                && callsOnlyNativeFunctions(write);
    }

    @Override
    @Nullable
    Runnable begin(ClientCall call) {
        if (!writesOneRow
                || !table.metadata().triggers.isEmpty()
                || !LocalWrite.isPossible(table)
                // The disk usage guardrail rate-limits its warnings. If it ran here and the request were then declined,
                // the client would lose the warning.
                || DiskUsageBroadcaster.instance.hasStuffedOrFullNode()) {
            return null;
        }
        ConsistencyLevel level = call.options.getConsistency();
        DecoratedKey key = onlyKey(restrictions, call);
        if (needsOneReplica(level) && isOnlyReplica(key)) {
            return writeAlone(call, validatedUpdate(key, call));
        }
        if (!canCoordinate(call) || DatabaseDescriptor.getIdealConsistencyLevel() != null) {
            return null;
        }
        ReplicaPlan.ForWrite plan =
                ReplicaPlans.forWrite(table.keyspace, level, key.getToken(), ReplicaPlans.writeNormal);
        return new ReplicatedWrite(call, validatedUpdate(key, call), plan)::start;
    }

    private @Nullable Runnable writeAlone(ClientCall call, PartitionUpdate update) {
        LocalWrite local = new LocalWrite(table, update);
        if (!local.tryApply()) {
            return null;
        }
        return () -> {
            local.record();
            CoordinatorMetrics.recordWrite(call, update, true, null);
            call.answer(new ResultMessage.Void());
        };
    }

    private boolean isOnlyReplica(DecoratedKey key) {
        EndpointsForRange replicas = table.keyspace.getReplicationStrategy().getNaturalReplicas(key);
        return replicas.size() == 1
                && includesSelf(replicas)
                && StorageService.instance
                        .getTokenMetadata()
                        .pendingEndpointsForToken(key.getToken(), write.keyspace())
                        .isEmpty();
    }

    private PartitionUpdate validatedUpdate(DecoratedKey key, ClientCall call) {
        QueryOptions options = call.options;
        write.validate(call.client());
        Guardrails.writeConsistencyLevels.guard(
                EnumSet.of(options.getConsistency(), options.getSerialConsistency()), call.client());
        write.validateTimestamp(call.state, options);
        PartitionUpdate update = build(key, call.state, options);
        update.validateIndexedColumns(call.client());
        return update;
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
}
