package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.coordinator.CoordinatorMetrics;
import io.cassandrapmem.node.shortpath.coordinator.ReplicatedWrite;
import io.cassandrapmem.node.shortpath.replica.LocalWrite;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.locator.EndpointsForRange;
import org.apache.cassandra.locator.PendingRangeMaps;
import org.apache.cassandra.locator.ReplicaPlan;
import org.apache.cassandra.locator.ReplicaPlans;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.service.disk.usage.DiskUsageBroadcaster;
import org.jspecify.annotations.Nullable;

/**
 * Runs a write of one partition that needs no trigger or view update. If this node is the only
 * replica and can commit at once, the plan does so and answers. Any other write becomes a {@link ReplicatedWrite}.
 * Subclasses turn their kind of request into the update.
 */
abstract class WritePlan extends StatementPlan {
    /** Cassandra replaces a keyspace's pending ranges as a whole, so an instance that was empty stays empty. */
    private volatile @Nullable PendingRangeMaps foundEmpty;

    WritePlan(ColumnFamilyStore table) {
        super(table);
    }

    /** Returns the only partition key that the request writes to, or null to decline. Triggers no guardrail. */
    abstract @Nullable ByteBuffer partitionKey(ClientCall call);

    /** Runs the checks that Cassandra runs for this kind of request, guardrails included, and builds the update. */
    abstract PartitionUpdate validatedUpdate(DecoratedKey key, ClientCall call);

    /** Updates the metrics of this kind of request, once the request can no longer take the ordinary path. */
    void recordStart() {}

    @Override
    final @Nullable Runnable begin(ClientCall call) {
        ByteBuffer keyBytes = isPossible(call) ? partitionKey(call) : null;
        if (keyBytes == null) {
            return null;
        }
        DecoratedKey key = table.decorateKey(keyBytes);
        // Plan before validating. With too few replicas the request is declined, and no guardrail may have run by then.
        ReplicaPlan.ForWrite replicas =
                needsOneReplica(call.options.getConsistency()) && isOnlyReplica(key) ? null : replicasFor(key, call);
        PartitionUpdate update = validatedUpdate(key, call);
        LocalWrite local = new LocalWrite(table, update);
        if (replicas == null && local.tryApply()) {
            return () -> {
                recordStart();
                local.record();
                CoordinatorMetrics.recordWrite(call, update, true, null);
                call.acknowledge();
            };
        }
        return () -> {
            recordStart();
            new ReplicatedWrite(call, update, replicas == null ? replicasFor(key, call) : replicas).start();
        };
    }

    private boolean isPossible(ClientCall call) {
        return canCoordinate(call)
                && DatabaseDescriptor.getIdealConsistencyLevel() == null
                && table.metadata().triggers.isEmpty()
                && LocalWrite.isPossible(table)
                // The disk usage guardrail is left to the ordinary path.
                && !DiskUsageBroadcaster.instance.hasStuffedOrFullNode();
    }

    private boolean isOnlyReplica(DecoratedKey key) {
        EndpointsForRange replicas = table.keyspace.getReplicationStrategy().getNaturalReplicas(key);
        return replicas.size() == 1 && includesSelf(replicas) && !hasPendingRanges();
    }

    /** Returns whether any range of the keyspace is moving, which is cheaper to find out than whether one key is. */
    private boolean hasPendingRanges() {
        PendingRangeMaps pending = StorageService.instance.getTokenMetadata().getPendingRanges(table.getKeyspaceName());
        if (pending == null || pending.equals(foundEmpty)) {
            return false;
        }
        boolean hasAny = pending.iterator().hasNext();
        if (!hasAny) {
            foundEmpty = pending;
        }
        return hasAny;
    }

    private ReplicaPlan.ForWrite replicasFor(DecoratedKey key, ClientCall call) {
        ConsistencyLevel level = call.options.getConsistency();
        return ReplicaPlans.forWrite(table.keyspace, level, key.getToken(), ReplicaPlans.writeNormal);
    }

    static void guardConsistency(ClientCall call) {
        Guardrails.writeConsistencyLevels.guard(
                EnumSet.of(call.options.getConsistency(), call.options.getSerialConsistency()), call.client());
    }
}
