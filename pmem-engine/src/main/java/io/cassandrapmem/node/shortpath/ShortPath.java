package io.cassandrapmem.node.shortpath;

import com.google.common.collect.MapMaker;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.overlay.ShortPathExit;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.QueryEvents;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.exceptions.RequestValidationException;
import org.apache.cassandra.metrics.ClientMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.ErrorMessage;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The entry to the short path. Checks the conditions that every request must meet, and performs the steps of
 * Cassandra's request handling that reads and writes share.
 *
 * <p>All Netty event loops call one instance concurrently, and must never block in it. The only mutable state is the
 * concurrent map of plans.
 */
public final class ShortPath {
    private static final Logger LOG = LoggerFactory.getLogger(ShortPath.class);
    /**
     * This limit bounds the work of a write, and keeps the write far below any {@code max_mutation_size} that
     * {@link WritePlan} accepts.
     */
    private static final int MAX_REQUEST_BYTES = 8 << 10;

    /**
     * The plan of each prepared statement, or empty if the statement can have none. The keys are weak, so a plan is
     * dropped with its statement, which Cassandra evicts when a schema change affects the statement.
     */
    private final ConcurrentMap<QueryHandler.Prepared, Optional<StatementPlan>> plans =
            new MapMaker().weakKeys().makeMap();

    /** Returns the response, or null if the request is declined and must take the ordinary path. */
    public Message.@Nullable Response answer(ExecuteMessage request, ClientState client) {
        ShortPathExit.setOnShortPath(true);
        try {
            return offer(request, client);
        } finally {
            ShortPathExit.setOnShortPath(false);
        }
    }

    private Message.@Nullable Response offer(ExecuteMessage request, ClientState client) {
        QueryHandler.Prepared prepared = QueryProcessor.instance.getPrepared(request.statementId);
        StatementPlan plan = prepared == null ? null : planOf(prepared);
        Memtable current = plan == null ? null : plan.table.getCurrentMemtable();
        if (prepared == null || plan == null || !(current instanceof HeapMemtable)) {
            return null;
        }
        HeapMemtable memtable = (HeapMemtable) current;
        Message.Response response =
                memtable.offersShortPath() && hasNoRequestObservers() && isEligible(request, prepared, client)
                        ? run(plan, request, prepared, new QueryState(client))
                        : null;
        memtable.table().requests.count(response != null);
        if (response != null) {
            ClientMetrics.instance.markRequestDispatched();
            ClientMetrics.instance.queueTime(0, TimeUnit.NANOSECONDS);
            QueryProcessor.metrics.preparedStatementsExecuted.inc();
        }
        return response;
    }

    private @Nullable StatementPlan planOf(QueryHandler.Prepared prepared) {
        Optional<StatementPlan> plan = plans.get(prepared);
        return (plan != null ? plan : plans.computeIfAbsent(prepared, StatementPlan::of)).orElse(null);
    }

    /** Returns true if no feature is enabled that must see every request and may block while doing so. */
    private static boolean hasNoRequestObservers() {
        return ClientState.getCQLQueryHandler().equals(QueryProcessor.instance)
                && !QueryEvents.instance.hasListeners()
                && StorageService.instance.getTraceProbability() == 0
                && !DatabaseDescriptor.getPartitionDenylistEnabled()
                && !DatabaseDescriptor.getCIDRAuthorizer().requireAuthorization();
    }

    private static boolean isEligible(ExecuteMessage request, QueryHandler.Prepared prepared, ClientState client) {
        return request.getSource().header.bodySizeInBytes + prepared.rawCQLStatement.length() <= MAX_REQUEST_BYTES
                && request.getCustomPayload() == null
                && request.options.getProtocolVersion().isGreaterOrEqualTo(ProtocolVersion.V4)
                && request.options.getPageSize() != 0
                && (prepared.fullyQualified || Objects.equals(client.getRawKeyspace(), prepared.keyspace));
    }

    private static Message.@Nullable Response run(
            StatementPlan plan, ExecuteMessage request, QueryHandler.Prepared prepared, QueryState state) {
        ClientWarn.instance.captureWarnings();
        try {
            Message.Response response = execute(plan, request, prepared, state);
            if (response != null) {
                response.setWarnings(ClientWarn.instance.getWarnings());
            }
            return response;
        } catch (ShortPathExit wouldBlock) {
            return null;
        } catch (RuntimeException | AssertionError | InternalError e) {
            LOG.debug("The ordinary path is left to meet this failure again, and to report it", e);
            return null;
        } finally {
            ClientWarn.instance.resetWarnings();
        }
    }

    private static Message.@Nullable Response execute(
            StatementPlan plan, ExecuteMessage request, QueryHandler.Prepared prepared, QueryState state) {
        CQLStatement statement = prepared.statement;
        QueryOptions options = request.options.prepare(statement.getBindVariables());
        if (options.getValues().size() != statement.getBindVariables().size()) {
            return null;
        }
        try {
            statement.authorize(state.getClientState());
            ResultMessage result = plan.execute(state, options);
            if (result instanceof ResultMessage.Rows) {
                chooseMetadata(((ResultMessage.Rows) result).result.metadata, request, prepared);
            }
            return result;
        } catch (RequestValidationException refusal) {
            // Return the error instead of declining. The ordinary path would repeat the checks, and a guardrail would
            // report the same violation twice.
            return ErrorMessage.fromExceptionNoStreamId(refusal);
        }
    }

    /**
     * Omits the columns' names and types if the client asked for that and has the current metadata. From protocol v5
     * on, tells a client with outdated metadata that the metadata has changed.
     */
    private static void chooseMetadata(
            ResultSet.ResultMetadata metadata, ExecuteMessage request, QueryHandler.Prepared prepared) {
        boolean clientSendsMetadataId = request.options.getProtocolVersion().isGreaterOrEqualTo(ProtocolVersion.V5);
        boolean clientHasCurrentMetadata = metadata.getResultMetadataId()
                .equals(clientSendsMetadataId ? request.resultMetadataId : prepared.resultMetadataId);
        if (clientHasCurrentMetadata && request.options.skipMetadata()) {
            metadata.setSkipMetadata();
        } else if (!clientHasCurrentMetadata && clientSendsMetadataId) {
            metadata.setMetadataChanged();
        }
    }
}
