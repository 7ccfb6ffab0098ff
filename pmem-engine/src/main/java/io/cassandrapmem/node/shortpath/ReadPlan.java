package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.coordinator.CoordinatorMetrics;
import io.cassandrapmem.node.shortpath.replica.LocalPartition;
import io.cassandrapmem.node.shortpath.replica.Turn;
import io.cassandrapmem.storage.format.ProjectedRows;
import java.util.EnumSet;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.ReadQuery;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.metrics.ClientRequestSizeMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/**
 * Runs a SELECT of one partition. If this node alone satisfies the consistency level, the plan answers at once from a
 * small partition, or from a short slice of a wide partition. Plain columns are copied by a {@link Projector}. A query
 * that needs more, such as a function call or a second page, runs through Cassandra's own local execution if the
 * partition is small, and is otherwise declined. A read that needs other replicas or this node's files is left to
 * {@link ReplicatedReadPlan}.
 *
 * <p>Thread-safe. All event loops share a plan.
 */
final class ReadPlan extends StatementPlan {
    private final SelectStatement select;
    private final StatementRestrictions restrictions;
    private final boolean readsOnePartition;
    private final Projector projector;
    private final ReplicatedReadPlan replicated;

    ReadPlan(ColumnFamilyStore table, SelectStatement select) {
        super(table);
        this.select = select;
        this.restrictions = select.getRestrictions();
        this.readsOnePartition = !restrictions.isKeyRange()
                && !restrictions.keyIsInRelation()
                && !restrictions.usesSecondaryIndexing()
                && !restrictions.isTopK()
                && callsOnlyNativeFunctions(select)
                && select.table.columns().stream()
                        .allMatch(column ->
                                !column.isMasked() || column.getMask().function.isNative());
        this.projector = new Projector(select);
        this.replicated = new ReplicatedReadPlan(table, select, projector);
    }

    @Override
    void authorize(ClientState client) {
        select.authorize(client);
    }

    @Override
    @Nullable
    Runnable begin(ClientCall call) {
        ConsistencyLevel level = call.options.getConsistency();
        if (!readsOnePartition || level == ConsistencyLevel.ANY || call.options.isReadThresholdsEnabled()) {
            return null;
        }
        if (needsOneReplica(level)) {
            DecoratedKey key = table.decorateKey(onlyKey(restrictions, call.options, call.client()));
            LocalPartition partition = isFullReplica(key) ? LocalPartition.of(table, key) : null;
            if (partition != null) {
                return readAlone(call, partition);
            }
        }
        return canCoordinate(call) ? replicated.begin(call) : null;
    }

    private @Nullable Runnable readAlone(ClientCall call, LocalPartition partition) {
        ProjectedRows projected = project(partition, call);
        if (projected == null && !partition.isSmall()) {
            return null;
        }
        select.validate(call.client());
        Guardrails.readConsistencyLevels.guard(EnumSet.of(call.options.getConsistency()), call.client());
        ResultMessage.Rows rows;
        if (projected == null) {
            rows = partition.runLocalRead(() -> select.executeInternal(
                    call.state, call.options, call.options.getNowInSeconds(call.state), call.time));
            ClientRequestSizeMetrics.recordReadResponseMetrics(rows, restrictions, select.getSelection());
        } else {
            Turn.join(call.loop);
            partition.recordScan(projected, () -> commandOf(call));
            rows = projector.resultOf(projected);
        }
        return () -> {
            CoordinatorMetrics.recordReadAlone(call);
            call.answer(rows);
        };
    }

    private ReadCommand commandOf(ClientCall call) {
        ReadQuery query = select.getQuery(call.options, call.options.getNowInSeconds(call.state));
        return ((SinglePartitionReadCommand.Group) query).queries.get(0);
    }

    /** Returns null if the answer needs more than copying values, such as a paging state or a tombstone warning. */
    private @Nullable ProjectedRows project(LocalPartition partition, ClientCall call) {
        QueryOptions options = call.options;
        FirstPage page = FirstPage.of(select, call);
        ProjectedRows rows = page == null ? null : projector.newRows(partition, call);
        if (page == null || rows == null) {
            return null;
        }
        int limit = Math.min(page.limitRows, select.getPerPartitionLimit(options));
        Slices slices = restrictions.hasClusteringColumnsRestrictions() ? select.makeSlices(options) : Slices.ALL;
        return partition.scan(slices, limit, rows) && rows.count() < page.fullRows ? rows : null;
    }
}
