package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.replica.LocalPartition;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.Projection;
import io.cassandrapmem.storage.format.RowFormat;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.metrics.ClientRequestSizeMetrics;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/**
 * Makes the results of one SELECT by copying plain columns from the stored bytes straight into the response.
 *
 * <p>All event loops share an instance. Its only mutable state is the volatile {@link #cached}, which needs no lock:
 * each value is immutable, and is checked against the row format before it is used.
 */
final class Projector {
    private final SelectStatement select;
    private final boolean wantsRowsAsStored;
    /**
     * The number of selected columns that Cassandra's metrics count as read: the columns without an equality
     * restriction.
     */
    private final int unrestrictedColumns;

    private volatile @Nullable CachedProjection cached;

    Projector(SelectStatement select) {
        this.select = select;
        StatementRestrictions restrictions = select.getRestrictions();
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

    /** Returns an empty sink for the partition's rows, or null if the result needs more than copying values. */
    @Nullable
    ProjectedRows newRows(LocalPartition partition, ClientCall call) {
        Projection projection = wantsRowsAsStored ? projectionFor(partition.format(), call.options) : null;
        return projection == null
                ? null
                : new ProjectedRows(
                        projection,
                        SelectStatement.getComponents(select.table, partition.key()),
                        call.options.getNowInSeconds(call.state),
                        partition.expectedBytes());
    }

    /** Returns the result for a filled sink, and counts its rows and columns in Cassandra's metrics. */
    ResultMessage.Rows resultOf(ProjectedRows rows) {
        if (DatabaseDescriptor.getClientRequestSizeMetricsEnabled()) {
            ClientRequestSizeMetrics.totalRowsRead.inc(rows.count());
            ClientRequestSizeMetrics.totalColumnsRead.inc((long) rows.count() * unrestrictedColumns);
        }
        return new EncodedRows(select.getResultMetadata().copy(), rows);
    }

    private @Nullable Projection projectionFor(RowFormat format, QueryOptions options) {
        CachedProjection current = cached;
        if (current == null || !current.format.equals(format)) {
            boolean isPlain = !select.getSelection().newSelectors(options).hasProcessing();
            current = new CachedProjection(
                    format,
                    isPlain ? format.project(select.getSelection().getColumns()).orElse(null) : null);
            cached = current;
        }
        return current.projection;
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
