package io.cassandrapmem.node.shortpath;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import java.nio.ByteBuffer;
import java.util.stream.Collectors;
import org.apache.cassandra.cql3.BatchQueryOptions;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.statements.BatchStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.IMutation;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.jspecify.annotations.Nullable;

/** Runs a prepared BEGIN BATCH statement. Immutable. All event loops share a plan. */
final class PreparedBatchPlan extends BatchPlan {
    private final BatchStatement batch;
    private final boolean computesKeys;

    PreparedBatchPlan(ColumnFamilyStore table, BatchStatement batch) {
        super(
                table,
                batch.type,
                batch.getStatements().stream().map(RowStatement::new).collect(Collectors.toUnmodifiableList()));
        this.batch = batch;
        this.computesKeys = statements.stream().anyMatch(RowStatement::computesKey);
    }

    /** Cassandra evaluates the keys again. A key such as {@code uuid()} would then belong to other replicas. */
    @Override
    @Nullable
    ByteBuffer partitionKey(ClientCall call) {
        return computesKeys ? null : super.partitionKey(call);
    }

    @Override
    QueryOptions optionsOf(int statement, ClientCall call) {
        return call.options;
    }

    /** Leaves the building to Cassandra, because only the batch itself knows its USING TIMESTAMP. */
    @Override
    PartitionUpdate validatedUpdate(DecoratedKey key, ClientCall call) {
        batch.validate(call.client());
        guardConsistency(call);
        IMutation mutation = Iterables.getOnlyElement(batch.getMutations(
                call.client(),
                BatchQueryOptions.withoutPerStatementVariables(call.options),
                false,
                call.options.getTimestamp(call.state),
                call.options.getNowInSeconds(call.state),
                call.time));
        return Iterables.getOnlyElement(mutation.getPartitionUpdates());
    }
}
