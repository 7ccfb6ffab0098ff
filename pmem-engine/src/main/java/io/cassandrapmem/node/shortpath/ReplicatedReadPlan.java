package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.coordinator.ReadData;
import io.cassandrapmem.node.shortpath.coordinator.ReplicatedRead;
import io.cassandrapmem.node.shortpath.replica.LocalPartition;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.ReadDigest;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.config.GuardrailsOptions;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.cql3.selection.ResultSetBuilder;
import org.apache.cassandra.cql3.selection.Selection;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.ReadQuery;
import org.apache.cassandra.db.ReadResponse;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.db.partitions.PartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterators;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.db.transform.StoppingTransformation;
import org.apache.cassandra.db.transform.Transformation;
import org.apache.cassandra.locator.ReplicaPlan;
import org.apache.cassandra.locator.ReplicaPlans;
import org.apache.cassandra.metrics.ClientRequestSizeMetrics;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/**
 * Prepares the reads of one SELECT that must wait, for other replicas or for this node's files, and makes their
 * results. The plan serves a first page that is also the last. Such a read can still move to the ordinary path, so the
 * plan declines any read that a guardrail would report: the guardrail would report it twice.
 *
 * <p>Thread-safe. All event loops share a plan.
 */
final class ReplicatedReadPlan {
    /** Bounds the event loop's work of decoding another replica's data, or of encoding a staged read's result. */
    private static final int MAX_DATA_BYTES = 32 << 10;
    /** After data has been fetched in vain, the statement's remote and staged reads are declined for this long. */
    private static final long BACK_OFF_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final ColumnFamilyStore table;
    private final SelectStatement select;
    private final Projector projector;
    private final boolean returnsRowsOneToOne;

    private volatile long backOffEndNanos = System.nanoTime();

    ReplicatedReadPlan(ColumnFamilyStore table, SelectStatement select, Projector projector) {
        this.table = table;
        this.select = select;
        this.projector = projector;
        this.returnsRowsOneToOne = !select.getSelection().isAggregate()
                && select.parameters.groups.isEmpty()
                && !select.parameters.isDistinct
                && !select.parameters.allowFiltering
                && !select.getRestrictions().clusteringKeyRestrictionsHasIN();
    }

    /** As {@link StatementPlan#begin}. */
    @Nullable
    Runnable begin(ClientCall call) {
        QueryOptions options = call.options;
        FirstPage page =
                returnsRowsOneToOne && !isGuarded(options.getConsistency()) ? FirstPage.of(select, call) : null;
        if (page == null) {
            return null;
        }
        Selection.Selectors selectors = select.getSelection().newSelectors(options);
        ReadQuery query = select.getQuery(
                options,
                call.client(),
                selectors.getColumnFilter(),
                options.getNowInSeconds(call.state),
                DataLimits.cqlLimits(page.limitRows, select.getPerPartitionLimit(options)));
        return query instanceof SinglePartitionReadCommand.Group
                ? new Read(call, ((SinglePartitionReadCommand.Group) query).queries.get(0), selectors, page).begin()
                : null;
    }

    private static boolean isGuarded(ConsistencyLevel level) {
        GuardrailsOptions guardrails = DatabaseDescriptor.getGuardrailsConfig();
        return guardrails.getReadConsistencyLevelsWarned().contains(level)
                || guardrails.getReadConsistencyLevelsDisallowed().contains(level);
    }

    private boolean isBackingOff() {
        return System.nanoTime() - backOffEndNanos < 0;
    }

    private void backOff() {
        backOffEndNanos = System.nanoTime() + BACK_OFF_NANOS;
    }

    /** One execution of the statement. Apart from {@link #readOnStage}, only the client's event loop uses it. */
    private final class Read {
        private final ClientCall call;
        private final SinglePartitionReadCommand command;
        private final Selection.Selectors selectors;
        private final FirstPage page;
        private final boolean unmasks;

        Read(ClientCall call, SinglePartitionReadCommand command, Selection.Selectors selectors, FirstPage page) {
            this.call = call;
            this.command = command;
            this.selectors = selectors;
            this.page = page;
            this.unmasks = !select.table.hasMaskedColumns()
                    || call.client().hasTablePermission(select.table, Permission.UNMASK);
        }

        @Nullable
        Runnable begin() {
            ReplicaPlan.ForTokenRead plan = ReplicaPlans.forRead(
                    table.keyspace,
                    command.partitionKey().getToken(),
                    null,
                    call.options.getConsistency(),
                    table.metadata().params.speculativeRetry);
            if (!StatementPlan.includesSelf(plan.readCandidates())) {
                return isBackingOff() ? null : withoutLocalData(plan)::start;
            }
            if (plan.readQuorum() == 1) {
                // The snitch may prefer another replica, for example while this node's disk is slow.
                boolean asksOnlySelf = plan.contacts().size() == 1 && StatementPlan.includesSelf(plan.contacts());
                return isBackingOff() || !asksOnlySelf
                        ? null
                        : () -> withoutLocalData(plan).startStaged(this::readOnStage);
            }
            LocalPartition partition = LocalPartition.of(table, command.partitionKey());
            ReadData local = partition == null ? null : fromLocal(partition);
            return partition == null || local == null
                    ? null
                    : new ReplicatedRead(call, command, plan, local, this::fromRemote, partition.expectedBytes())
                            ::start;
        }

        private ReplicatedRead withoutLocalData(ReplicaPlan.ForTokenRead plan) {
            return new ReplicatedRead(call, command, plan, null, this::fromRemote, MAX_DATA_BYTES);
        }

        /** Stops early at a result that is too large, so that little of the read's time is spent in vain. */
        private ResultMessage.@Nullable Rows readOnStage() {
            // A speculative read may use the other selectors meanwhile.
            ResultSetBuilder builder = newBuilder(select.getSelection().newSelectors(call.options));
            ResultSet rows;
            try (ReadExecutionController controller = command.executionController()) {
                rows = build(
                        builder, Transformation.apply(command.executeInternal(controller), new SizeLimit(builder)));
            }
            return resultOf(rows, builder.getSize() <= MAX_DATA_BYTES);
        }

        private @Nullable ReadData fromLocal(LocalPartition partition) {
            ProjectedRows rows = projector.newRows(partition, call);
            ReadDigest digest = rows == null ? null : partition.scanForDigest(command, rows);
            if (rows != null && digest != null) {
                if (rows.count() >= page.fullRows) {
                    return null;
                }
                partition.recordScan(rows, () -> command);
                return new CopiedData(rows, digest.value());
            }
            if (!partition.hasFewerRowsThan(page.fullRows)) {
                return null;
            }
            return partition.runLocalRead(() -> {
                try (ReadExecutionController controller = command.executionController();
                        UnfilteredPartitionIterator partitions = command.executeLocally(controller)) {
                    return new SerializedData(command.createResponse(partitions, controller.getRepairedDataInfo()));
                }
            });
        }

        private @Nullable ReadData fromRemote(ReadResponse response) {
            if (ReadResponse.serializer.serializedSize(response, MessagingService.current_version) > MAX_DATA_BYTES) {
                backOff();
                return null;
            }
            return new SerializedData(response);
        }

        private ResultSetBuilder newBuilder(Selection.Selectors ownSelectors) {
            return new ResultSetBuilder(select.getResultMetadata(), ownSelectors, unmasks);
        }

        /** Consumes and closes the partitions. */
        private ResultSet build(ResultSetBuilder builder, PartitionIterator partitions) {
            try (partitions) {
                while (partitions.hasNext()) {
                    try (RowIterator partition = partitions.next()) {
                        select.processPartition(partition, call.options, builder, command.nowInSec());
                    }
                }
            }
            return builder.build();
        }

        /** Returns null, and backs off, unless the rows are the whole result. */
        private ResultMessage.@Nullable Rows resultOf(ResultSet rows, boolean isReadToTheEnd) {
            if (!isReadToTheEnd || rows.size() >= page.fullRows) {
                backOff();
                return null;
            }
            ResultMessage.Rows result = new ResultMessage.Rows(rows);
            ClientRequestSizeMetrics.recordReadResponseMetrics(result, select.getRestrictions(), select.getSelection());
            return result;
        }

        /** Data in the form that replicas send, which Cassandra's own code turns into a result. */
        private final class SerializedData implements ReadData {
            private final ReadResponse response;

            SerializedData(ReadResponse response) {
                this.response = response;
            }

            @Override
            public ByteBuffer digest() {
                return response.digest(command);
            }

            @Override
            public ResultMessage.@Nullable Rows result() {
                PartitionIterator partitions =
                        UnfilteredPartitionIterators.filter(response.makeIterator(command), command.nowInSec());
                return resultOf(build(newBuilder(selectors), partitions), true);
            }
        }
    }

    /** Ends a partition once its result is larger than {@link #MAX_DATA_BYTES}. */
    private static final class SizeLimit extends StoppingTransformation<RowIterator> {
        private final ResultSetBuilder result;

        SizeLimit(ResultSetBuilder result) {
            this.result = result;
        }

        @Override
        protected RowIterator applyToPartition(RowIterator partition) {
            return Transformation.apply(partition, this);
        }

        @Override
        protected Row applyToRow(Row row) {
            if (result.getSize() > MAX_DATA_BYTES) {
                stop();
            }
            return row;
        }
    }

    /** Data that has been copied and hashed straight from the stored bytes. */
    private final class CopiedData implements ReadData {
        private final ProjectedRows rows;
        private final ByteBuffer digest;

        CopiedData(ProjectedRows rows, ByteBuffer digest) {
            this.rows = rows;
            this.digest = digest;
        }

        @Override
        public ByteBuffer digest() {
            return digest;
        }

        @Override
        public ResultMessage.Rows result() {
            return projector.resultOf(rows);
        }
    }
}
