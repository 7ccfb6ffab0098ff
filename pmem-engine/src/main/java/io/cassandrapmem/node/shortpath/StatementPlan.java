package io.cassandrapmem.node.shortpath;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.table.ShortPathMemtable;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.Optional;
import java.util.Set;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.BatchStatement;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.locator.ReplicaCollection;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.jspecify.annotations.Nullable;

/**
 * Runs one prepared statement on the short path. Whatever does not depend on the bound values is computed once, when
 * the plan is created.
 *
 * <p>All event loops share a plan, so subclasses must be thread-safe.
 */
abstract class StatementPlan {
    private static final Set<ConsistencyLevel> COORDINATED_LEVELS = EnumSet.of(
            ConsistencyLevel.ONE,
            ConsistencyLevel.LOCAL_ONE,
            ConsistencyLevel.TWO,
            ConsistencyLevel.THREE,
            ConsistencyLevel.QUORUM,
            ConsistencyLevel.LOCAL_QUORUM,
            ConsistencyLevel.ALL);

    final ColumnFamilyStore table;

    StatementPlan(ColumnFamilyStore table) {
        this.table = table;
    }

    /**
     * Returns the statement's plan, or empty unless the statement is a SELECT, INSERT, UPDATE, DELETE or BATCH on an
     * existing table that is not virtual.
     */
    static Optional<StatementPlan> of(QueryHandler.Prepared prepared) {
        CQLStatement statement = prepared.statement;
        if (statement instanceof SelectStatement) {
            SelectStatement select = (SelectStatement) statement;
            return storeOf(select.table).map(table -> new ReadPlan(table, select));
        }
        if (statement instanceof ModificationStatement) {
            ModificationStatement write = (ModificationStatement) statement;
            return storeOf(write.metadata).map(table -> new RowWritePlan(table, write));
        }
        if (statement instanceof BatchStatement) {
            BatchStatement batch = (BatchStatement) statement;
            return batch.getStatements().stream()
                    .findFirst()
                    .flatMap(first -> storeOf(first.metadata))
                    .map(table -> new PreparedBatchPlan(table, batch));
        }
        return Optional.empty();
    }

    /** Returns the table's current memtable, or null if that is not in a heap. */
    final @Nullable ShortPathMemtable heapMemtable() {
        return ShortPathMemtable.of(table.getCurrentMemtable());
    }

    /** Throws unless the client has the permissions that the statement needs. */
    abstract void authorize(ClientState client);

    /**
     * Begins a statement that has been authorised. If this method returns null or throws, the request takes the
     * ordinary path. So whatever must not happen twice is either the last step of this method, or is left to the
     * result.
     *
     * @return the rest of the work, which ends the call or makes sure that it ends later; null to decline
     */
    abstract @Nullable Runnable begin(ClientCall call);

    /** Returns whether the statement calls no user-defined function. Such a function may run for any length of time. */
    static boolean callsOnlyNativeFunctions(CQLStatement statement) {
        return Iterables.all(statement.getFunctions(), org.apache.cassandra.cql3.functions.Function::isNative);
    }

    static ByteBuffer onlyKey(StatementRestrictions restrictions, QueryOptions options, ClientState client) {
        ByteBuffer key = Iterables.getOnlyElement(restrictions.getPartitionKeys(options, client));
        QueryProcessor.validateKey(key);
        return key;
    }

    final boolean needsOneReplica(ConsistencyLevel level) {
        return !level.isSerialConsistency()
                && level != ConsistencyLevel.NODE_LOCAL
                && level.blockFor(table.keyspace.getReplicationStrategy()) == 1;
    }

    final boolean isFullReplica(DecoratedKey key) {
        return includesSelf(table.keyspace.getReplicationStrategy().getNaturalReplicas(key));
    }

    /** Returns whether this node is a full replica among {@code replicas}. */
    static boolean includesSelf(ReplicaCollection<?> replicas) {
        for (int i = 0; i < replicas.size(); i++) {
            if (replicas.get(i).isSelf() && replicas.get(i).isFull()) {
                return true;
            }
        }
        return false;
    }

    /** Returns whether the call may wait for other replicas on the short path. */
    final boolean canCoordinate(ClientCall call) {
        return COORDINATED_LEVELS.contains(call.options.getConsistency())
                && !table.keyspace.getReplicationStrategy().hasTransientReplicas()
                && call.mayWait();
    }

    private static Optional<ColumnFamilyStore> storeOf(TableMetadata table) {
        return table.isVirtual()
                ? Optional.empty()
                : Optional.ofNullable(Schema.instance.getColumnFamilyStoreInstance(table.id));
    }
}
