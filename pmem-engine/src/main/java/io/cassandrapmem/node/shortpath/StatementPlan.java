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

/**
 * Runs one prepared statement on the short path. Whatever does not depend on the bound values is computed once, when
 * the plan is created.
 *
 * <p>All event loops share a plan, so subclasses must be thread-safe.
 */
abstract class StatementPlan {
    final ColumnFamilyStore table;

    StatementPlan(ColumnFamilyStore table) {
        this.table = table;
    }

    /**
     * Returns the statement's plan, or empty unless the statement is a SELECT, INSERT, UPDATE or DELETE on an existing
     * table that is not virtual.
     */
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

    /**
     * Runs a statement that has been authorised. Returns null to decline the request, in which case nothing has
     * changed.
     */
    abstract @Nullable ResultMessage execute(QueryState state, QueryOptions options);

    /** Returns whether the statement calls no user-defined function. Such a function may run for any length of time. */
    static boolean callsOnlyNativeFunctions(CQLStatement statement) {
        return Iterables.all(statement.getFunctions(), org.apache.cassandra.cql3.functions.Function::isNative);
    }

    final DecoratedKey onlyKey(StatementRestrictions restrictions, QueryOptions options, ClientState client) {
        ByteBuffer key = Iterables.getOnlyElement(restrictions.getPartitionKeys(options, client));
        QueryProcessor.validateKey(key);
        return table.decorateKey(key);
    }

    /**
     * Returns the key's replicas if this node is a full replica and alone satisfies the consistency level; otherwise
     * null.
     */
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
