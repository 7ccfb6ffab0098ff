package io.cassandrapmem.node.shortpath;

import com.google.common.collect.Iterables;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.locator.AbstractReplicationStrategy;
import org.apache.cassandra.locator.EndpointsForRange;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.service.StorageProxy;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/** How the short path runs one prepared statement. What does not depend on the bound values is worked out once. */
abstract class StatementPlan {
    final ColumnFamilyStore table;

    StatementPlan(ColumnFamilyStore table) {
        this.table = table;
    }

    /** Empty for what is neither a read nor a write of one stored table. */
    static Optional<StatementPlan> of(QueryHandler.Prepared prepared) {
        CQLStatement statement = prepared.statement;
        if (statement instanceof SelectStatement) {
            SelectStatement select = (SelectStatement) statement;
            return storeOf(select.table).map(table -> new ReadPlan(table, select));
        }
        if (statement instanceof ModificationStatement) {
            ModificationStatement write = (ModificationStatement) statement;
            return storeOf(write.metadata).map(table -> new WritePlan(table, write));
        }
        return Optional.empty();
    }

    /** Runs a statement that has been authorised. Null if it declines, which leaves everything as it was. */
    abstract @Nullable ResultMessage execute(QueryState state, QueryOptions options);

    /** A user's function may take any time. */
    static boolean callsOnlyNativeFunctions(CQLStatement statement) {
        return Iterables.all(statement.getFunctions(), org.apache.cassandra.cql3.functions.Function::isNative);
    }

    final DecoratedKey onlyKey(StatementRestrictions restrictions, QueryOptions options, ClientState client) {
        ByteBuffer key = Iterables.getOnlyElement(restrictions.getPartitionKeys(options, client));
        QueryProcessor.validateKey(key);
        return table.decorateKey(key);
    }

    /** The key's replicas, if this node is one of them and enough for the consistency level. */
    final @Nullable EndpointsForRange replicasIfSelfSuffices(DecoratedKey key, ConsistencyLevel level) {
        AbstractReplicationStrategy strategy = table.keyspace.getReplicationStrategy();
        if (level.isSerialConsistency()
                || level == ConsistencyLevel.NODE_LOCAL
                || level.blockFor(strategy) != 1
                || !StorageProxy.isSafeToPerformRead()) {
            return null;
        }
        EndpointsForRange replicas = strategy.getNaturalReplicas(key);
        for (int i = 0; i < replicas.size(); i++) {
            if (replicas.get(i).isSelf() && replicas.get(i).isFull()) {
                return replicas;
            }
        }
        return null;
    }

    private static Optional<ColumnFamilyStore> storeOf(TableMetadata table) {
        return table.isVirtual()
                ? Optional.empty()
                : Optional.ofNullable(Schema.instance.getColumnFamilyStoreInstance(table.id));
    }
}
