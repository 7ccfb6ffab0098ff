package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.cassandra.cql3.BatchQueryOptions;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Validation;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.transport.messages.BatchMessage;
import org.jspecify.annotations.Nullable;

/**
 * Runs one BATCH message of prepared statements, which is how drivers send a batch. Each message has its own plan,
 * which only the event loop of the client's connection uses.
 */
final class BatchMessagePlan extends BatchPlan {
    private final BatchQueryOptions options;

    /** @param statements the message's statements, in order */
    BatchMessagePlan(ColumnFamilyStore table, BatchMessage message, List<RowStatement> statements) {
        super(table, message.batchType, statements);
        this.options = BatchQueryOptions.withPerStatementVariables(message.options, message.values, List.of());
    }

    @Override
    QueryOptions optionsOf(int statement, ClientCall call) {
        return options.forStatement(statement);
    }

    @Override
    @Nullable
    ByteBuffer partitionKey(ClientCall call) {
        for (int i = 0; i < statements.size(); i++) {
            if (optionsOf(i, call).getValues().size()
                    != statements.get(i).cql.getBindVariables().size()) {
                return null;
            }
        }
        boolean getsCassandrasWarning = isLogged() && table.metadata().params.gcGraceSeconds == 0;
        return getsCassandrasWarning ? null : super.partitionKey(call);
    }

    @Override
    PartitionUpdate validatedUpdate(DecoratedKey key, ClientCall call) {
        ModificationStatement first = statements.get(0).cql;
        RegularAndStaticColumns columns = first.updatedColumns();
        for (int i = 0; i < statements.size(); i++) {
            statements.get(i).cql.validate(call.client());
            if (!repeatsPrevious(i)) {
                columns = columns.mergeTo(statements.get(i).cql.updatedColumns());
            }
        }
        guardConsistency(call);
        Validation.validateKey(first.metadata, key.getKey());
        long timestamp = options.getTimestamp(call.state);
        long nowSecond = options.getNowInSeconds(call.state);
        PartitionUpdate.Builder rows = new PartitionUpdate.Builder(first.metadata, key, columns, statements.size());
        for (int i = 0; i < statements.size(); i++) {
            statements.get(i).addTo(rows, optionsOf(i, call), call.client(), timestamp, nowSecond);
        }
        PartitionUpdate update = rows.build();
        update.validateIndexedColumns(call.client());
        return update;
    }
}
