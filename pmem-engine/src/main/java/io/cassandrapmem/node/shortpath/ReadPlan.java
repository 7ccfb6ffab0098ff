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
 * Runs a SELECT of one small partition, or of a short slice of a wide partition, on a table whose only data is one
 * generation. Plain columns are copied from the stored bytes straight into the response. A query that needs more, such
 * as a function call or a second page, runs through Cassandra's own local execution if the partition is small, and is
 * otherwise declined.
 *
 * <p>All event loops share a plan. Its only mutable state is the volatile {@link #cachedProjection}, which needs no
 * lock: each value is immutable, and is checked against the row format before it is used.
 */
final class ReadPlan extends StatementPlan {
    /** Estimates the size of a response, which adds a length to each value and the partition key to each row. */
    private static final int RESPONSE_BYTES_PER_STORED_BYTE = 2;

    private static final int TYPICAL_SLICE_BYTES = 512;

    private final SelectStatement select;
    private final StatementRestrictions restrictions;
    private final boolean readsOnePartition;
    private final boolean wantsRowsAsStored;
    /**
     * The number of selected columns that Cassandra's metrics count as read: the columns without an equality
     * restriction.
     */
    private final int unrestrictedColumns;

    private volatile @Nullable CachedProjection cachedProjection;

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
        HeapMemtable memtable = soleHeapMemtable();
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

    /**
     * Returns the table's memtable if it is a generation and the table has no other memtable or SSTable; otherwise
     * null.
     */
    private @Nullable HeapMemtable soleHeapMemtable() {
        org.apache.cassandra.db.lifecycle.View view = table.getTracker().getView();
        boolean hasOneSource = view.liveMemtables.size() == 1
                && view.flushingMemtables.isEmpty()
                && view.liveSSTables().isEmpty();
        return hasOneSource && view.getCurrentMemtable() instanceof HeapMemtable
                ? (HeapMemtable) view.getCurrentMemtable()
                : null;
    }

    /**
     * Copies the selected values from the stored rows.
     *
     * @param small the partition, or null if it is wide or large
     * @return null if the answer needs more than copying values, such as a paging state or a tombstone warning
     */
    private @Nullable ProjectedRows project(
            Generation generation,
            DecoratedKey key,
            @Nullable SmallPartition small,
            QueryState state,
            QueryOptions options) {
        // A wide partition is read only after its format is chosen here. If the partition has gained a column by then,
        // decoding fails, and the request is declined.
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
        int maxTombstonesWithoutWarning = Math.min(
                DatabaseDescriptor.getTombstoneWarnThreshold(), DatabaseDescriptor.getTombstoneFailureThreshold());
        return (isPaged && rows.count() >= pageRows) || rows.tombstones() > maxTombstonesWithoutWarning ? null : rows;
    }

    /**
     * Returns the statement's projection for the format, or null if the selection cannot be copied from the stored
     * bytes.
     */
    private @Nullable Projection projectionFor(RowFormat format, QueryOptions options) {
        CachedProjection cached = cachedProjection;
        if (cached == null || !cached.format.equals(format)) {
            boolean isPlain = !select.getSelection().newSelectors(options).hasProcessing();
            cached = new CachedProjection(
                    format,
                    isPlain ? format.project(select.getSelection().getColumns()).orElse(null) : null);
            cachedProjection = cached;
        }
        return cached.projection;
    }

    /**
     * Updates the metrics that Cassandra's local read would have updated.
     *
     * @param exists whether the generation has the partition
     */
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

    /**
     * The statement's projection for one row format. The projection is null if the statement has none for that format.
     */
    private static final class CachedProjection {
        final RowFormat format;
        final @Nullable Projection projection;

        CachedProjection(RowFormat format, @Nullable Projection projection) {
            this.format = format;
            this.projection = projection;
        }
    }
}
