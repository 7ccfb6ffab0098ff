package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.Projection;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.partition.SmallPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.EnumSet;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.metrics.ClientRequestSizeMetrics;
import org.apache.cassandra.metrics.ClientRequestsMetricsHolder;
import org.apache.cassandra.metrics.TableMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/**
 * A SELECT of one small partition, or of a short slice of a wide one, that lies wholly in the heap. Plain columns go from
 * the stored bytes straight into the response. Anything more, from a function to a second page, is left to Cassandra's
 * own local execution if the partition is small, and otherwise to the ordinary path.
 */
final class ReadPlan extends StatementPlan {
    /** Values gain their lengths, and each row the partition key. */
    private static final int RESPONSE_BYTES_PER_STORED_BYTE = 2;

    private static final int TYPICAL_SLICE_BYTES = 512;

    private final SelectStatement select;
    private final StatementRestrictions restrictions;
    private final boolean readsOnePartition;
    private final boolean wantsRowsAsStored;
    /** How many of the selected columns Cassandra's metrics count as read. */
    private final int unrestrictedColumns;

    private volatile @Nullable Binding binding;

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
        SelectStatement.Parameters parameters = select.parameters;
        this.wantsRowsAsStored = !parameters.isJson
                && !parameters.isDistinct
                && !parameters.allowFiltering
                && parameters.orderings.isEmpty()
                && parameters.groups.isEmpty()
                && !restrictions.clusteringKeyRestrictionsHasIN()
                && !select.table.hasMaskedColumns();
        this.unrestrictedColumns = (int) select.getSelection().getColumns().stream()
                .filter(column -> !restrictions.isEqualityRestricted(column))
                .count();
    }

    @Override
    ResultMessage.@Nullable Rows execute(QueryState state, QueryOptions options) {
        ConsistencyLevel level = options.getConsistency();
        HeapMemtable memtable = onlySource();
        if (!readsOnePartition
                || memtable == null
                || level == ConsistencyLevel.ANY
                || options.isReadThresholdsEnabled()
                || table.isRowCacheEnabled()) {
            return null;
        }
        long startNanos = System.nanoTime();
        ClientState client = state.getClientState();
        DecoratedKey key = onlyKey(restrictions, options, client);
        if (replicasIfSelfSuffices(key, level) == null) {
            return null;
        }
        SmallPartition small = memtable.generation().readSmall(key);
        ProjectedRows projected = project(memtable.generation(), key, small, state, options);
        if (small == null && projected == null) {
            return null;
        }
        select.validate(client);
        Guardrails.readConsistencyLevels.guard(EnumSet.of(level), client);
        ResultMessage.Rows rows;
        if (projected == null) {
            rows = select.executeInternal(
                    state, options, options.getNowInSeconds(state), Dispatcher.RequestTime.forImmediateExecution());
            ClientRequestSizeMetrics.recordReadResponseMetrics(rows, restrictions, select.getSelection());
        } else {
            rows = new EncodedRows(select.getResultMetadata().copy(), projected);
        }
        long nanos = System.nanoTime() - startNanos;
        if (projected != null) {
            recordAsReplica(key, small == null || small.sizeBytes() > 0, projected, nanos);
        }
        recordAsCoordinator(level, nanos);
        return rows;
    }

    private @Nullable HeapMemtable onlySource() {
        org.apache.cassandra.db.lifecycle.View view = table.getTracker().getView();
        boolean hasOneSource = view.liveMemtables.size() == 1
                && view.flushingMemtables.isEmpty()
                && view.liveSSTables().isEmpty();
        return hasOneSource && view.getCurrentMemtable() instanceof HeapMemtable
                ? (HeapMemtable) view.getCurrentMemtable()
                : null;
    }

    /** Null if the answer takes more than copying values: a paging state, say, or a count of tombstones to warn of. */
    private @Nullable ProjectedRows project(
            Generation generation,
            DecoratedKey key,
            @Nullable SmallPartition small,
            QueryState state,
            QueryOptions options) {
        // A wide partition is read later, and fails to decode if it has gained a column by then. That too is a decline.
        RowFormat format = small == null ? generation.format() : small.format();
        Projection projection = wantsRowsAsStored ? projectionFor(format, options) : null;
        if (projection == null || options.getPagingState() != null) {
            return null;
        }
        int userLimit = select.getLimit(options);
        int pageRows = options.getPageSize();
        boolean isPaged = pageRows > 0 && userLimit > pageRows;
        if (isPaged && Guardrails.pageSize.triggersOn(pageRows, state.getClientState())) {
            return null;
        }
        ProjectedRows rows = new ProjectedRows(
                projection,
                SelectStatement.getComponents(select.table, key),
                options.getNowInSeconds(state),
                small == null ? TYPICAL_SLICE_BYTES : RESPONSE_BYTES_PER_STORED_BYTE * small.sizeBytes());
        int limit = Math.min(userLimit, select.getPerPartitionLimit(options));
        Slices slices = restrictions.hasClusteringColumnsRestrictions() ? select.makeSlices(options) : Slices.ALL;
        if (!(small == null ? generation.projectWide(key, slices, limit, rows) : small.project(slices, limit, rows))) {
            return null;
        }
        int quietTombstones = Math.min(
                DatabaseDescriptor.getTombstoneWarnThreshold(), DatabaseDescriptor.getTombstoneFailureThreshold());
        return (isPaged && rows.count() >= pageRows) || rows.tombstones() > quietTombstones ? null : rows;
    }

    private @Nullable Projection projectionFor(RowFormat format, QueryOptions options) {
        Binding bound = binding;
        if (bound == null || !bound.format.equals(format)) {
            boolean isPlain = !select.getSelection().newSelectors(options).hasProcessing();
            bound = new Binding(
                    format,
                    isPlain ? format.project(select.getSelection().getColumns()).orElse(null) : null);
            binding = bound;
        }
        return bound.projection;
    }

    private void recordAsReplica(DecoratedKey key, boolean exists, ProjectedRows rows, long nanos) {
        TableMetrics metrics = table.metric;
        metrics.readLatency.addNano(nanos);
        metrics.liveScannedHistogram.update(rows.count());
        metrics.tombstoneScannedHistogram.update(rows.tombstones());
        if (exists) {
            metrics.updateSSTableIterated(0);
            metrics.topReadPartitionFrequency.addSample(key.getKey(), 1);
        }
        if (rows.count() > 0) {
            metrics.topReadPartitionRowCount.addSample(key.getKey(), rows.count());
        }
        if (rows.tombstones() > 0) {
            metrics.topReadPartitionTombstoneCount.addSample(key.getKey(), rows.tombstones());
        }
        StorageHook.instance.reportRead(select.table.id, key);
        if (DatabaseDescriptor.getClientRequestSizeMetricsEnabled()) {
            ClientRequestSizeMetrics.totalRowsRead.inc(rows.count());
            ClientRequestSizeMetrics.totalColumnsRead.inc((long) rows.count() * unrestrictedColumns);
        }
    }

    private void recordAsCoordinator(ConsistencyLevel level, long nanos) {
        ClientRequestsMetricsHolder.readMetrics.localRequests.mark();
        ClientRequestsMetricsHolder.readMetrics.addNano(nanos);
        ClientRequestsMetricsHolder.readMetricsForLevel(level).addNano(nanos);
        table.metric.coordinatorReadLatency.update(nanos, TimeUnit.NANOSECONDS);
    }

    /** The statement's projection under one format, if it has one. */
    private static final class Binding {
        final RowFormat format;
        final @Nullable Projection projection;

        Binding(RowFormat format, @Nullable Projection projection) {
            this.format = format;
            this.projection = projection;
        }
    }
}
