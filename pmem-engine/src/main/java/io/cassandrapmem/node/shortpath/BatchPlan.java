package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.statements.BatchStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.service.ClientState;
import org.jspecify.annotations.Nullable;

/**
 * Runs a batch whose statements each write one row of the same partition. Such a batch is one update and one commit.
 * Cassandra too applies it without the batch log, and without the warnings about the size of a batch.
 */
abstract class BatchPlan extends WritePlan {
    final List<RowStatement> statements;

    private final BatchStatement.Type type;

    BatchPlan(ColumnFamilyStore table, BatchStatement.Type type, List<RowStatement> statements) {
        super(table);
        this.type = type;
        this.statements = statements;
    }

    /** Returns the options of the statement with this index, which hold the statement's values. */
    abstract QueryOptions optionsOf(int statement, ClientCall call);

    @Override
    final void authorize(ClientState client) {
        for (int i = 0; i < statements.size(); i++) {
            if (!repeatsPrevious(i)) {
                statements.get(i).cql.authorize(client);
            }
        }
    }

    /** Most batches run one statement many times, so the checks that need no values are not repeated. */
    final boolean repeatsPrevious(int statement) {
        return statement > 0 && statements.get(statement).equals(statements.get(statement - 1));
    }

    @Override
    @Nullable
    ByteBuffer partitionKey(ClientCall call) {
        if (type == BatchStatement.Type.COUNTER) {
            return null;
        }
        ByteBuffer first = null;
        for (int i = 0; i < statements.size(); i++) {
            RowStatement statement = statements.get(i);
            if (repeatsPrevious(i) && statement.bindsSameKey(optionsOf(i, call), optionsOf(i - 1, call))) {
                continue;
            }
            if (!statement.writesOneRow || !statement.cql.metadata.id.equals(table.metadata.id)) {
                return null;
            }
            ByteBuffer key = statement.partitionKey(optionsOf(i, call), call.client());
            if (first != null && !key.equals(first)) {
                return null;
            }
            first = key;
        }
        return first;
    }

    final boolean isLogged() {
        return type == BatchStatement.Type.LOGGED;
    }

    @Override
    final void recordStart() {
        (isLogged()
                        ? BatchStatement.metrics.partitionsPerLoggedBatch
                        : BatchStatement.metrics.partitionsPerUnloggedBatch)
                .update(1);
    }
}
