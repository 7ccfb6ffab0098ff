package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import java.nio.ByteBuffer;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Validation;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.service.ClientState;
import org.jspecify.annotations.Nullable;

/** Runs a prepared INSERT, UPDATE or DELETE. Immutable. All event loops share a plan. */
final class RowWritePlan extends WritePlan {
    final RowStatement statement;

    RowWritePlan(ColumnFamilyStore table, ModificationStatement cql) {
        super(table);
        this.statement = new RowStatement(cql);
    }

    @Override
    void authorize(ClientState client) {
        statement.cql.authorize(client);
    }

    @Override
    @Nullable
    ByteBuffer partitionKey(ClientCall call) {
        return statement.writesOneRow ? statement.partitionKey(call.options, call.client()) : null;
    }

    @Override
    PartitionUpdate validatedUpdate(DecoratedKey key, ClientCall call) {
        ModificationStatement cql = statement.cql;
        QueryOptions options = call.options;
        cql.validate(call.client());
        guardConsistency(call);
        cql.validateTimestamp(call.state, options);
        Validation.validateKey(cql.metadata, key.getKey());
        PartitionUpdate.Builder rows = statement.newBuilder(key);
        statement.addTo(
                rows, options, call.client(), options.getTimestamp(call.state), options.getNowInSeconds(call.state));
        PartitionUpdate update = rows.build();
        update.validateIndexedColumns(call.client());
        return update;
    }
}
