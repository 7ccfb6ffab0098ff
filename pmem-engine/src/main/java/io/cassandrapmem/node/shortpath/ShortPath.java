package io.cassandrapmem.node.shortpath;

import com.google.common.collect.MapMaker;
import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.coordinator.InFlight;
import io.cassandrapmem.node.table.ShortPathMemtable;
import io.cassandrapmem.overlay.ClientReply;
import io.cassandrapmem.overlay.ShortPathExit;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentMap;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.ColumnSpecification;
import org.apache.cassandra.cql3.QueryEvents;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.exceptions.RequestValidationException;
import org.apache.cassandra.exceptions.UnavailableException;
import org.apache.cassandra.metrics.ClientMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.StorageProxy;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.BatchMessage;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.apache.cassandra.utils.MD5Digest;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The entry to the short path. Checks the conditions that every request must meet, and performs the steps of
 * Cassandra's request handling that reads and writes share.
 *
 * <p>All Netty event loops call one instance concurrently, and must never block in it. The only mutable state is the
 * concurrent map of plans, and the thread-safe {@link InFlight}.
 */
public final class ShortPath {
    private static final Logger LOG = LoggerFactory.getLogger(ShortPath.class);
    /**
     * Limits a request together with the text of its statements. That bounds the work of a write, and keeps the write
     * far below any {@code max_mutation_size} that the short path accepts.
     */
    private static final int MAX_REQUEST_BYTES = 16 << 10;

    /**
     * The plan of each prepared statement, or empty if the statement can have none. The keys are weak, so a plan is
     * dropped with its statement, which Cassandra evicts when a schema change affects the statement.
     */
    private final ConcurrentMap<QueryHandler.Prepared, Optional<StatementPlan>> plans =
            new MapMaker().weakKeys().makeMap();

    private final InFlight inFlight = new InFlight();

    /**
     * Returns true if the request has been ended through {@code reply}, or will be. Returns false if the request has
     * had no effect, and must take the ordinary path.
     */
    public boolean take(Message.Request request, ClientState client, ClientReply reply) {
        ShortPathExit.setOnShortPath(true);
        try {
            if (request instanceof ExecuteMessage) {
                return offer((ExecuteMessage) request, client, reply);
            }
            // The size also bounds the number of statements that are looked up.
            return request instanceof BatchMessage
                    && request.getSource().header.bodySizeInBytes <= MAX_REQUEST_BYTES
                    && offer((BatchMessage) request, client, reply);
        } finally {
            ShortPathExit.setOnShortPath(false);
        }
    }

    public boolean hasRequestsInFlight() {
        return !inFlight.isEmpty();
    }

    private boolean offer(ExecuteMessage request, ClientState client, ClientReply reply) {
        QueryHandler.Prepared prepared = QueryProcessor.instance.getPrepared(request.statementId);
        StatementPlan plan = prepared == null ? null : planOf(prepared);
        ShortPathMemtable memtable = plan == null ? null : plan.heapMemtable();
        if (prepared == null || plan == null || memtable == null) {
            return false;
        }
        List<ColumnSpecification> variables = prepared.statement.getBindVariables();
        boolean isEligible = isEligible(request, request.options, prepared.rawCQLStatement.length())
                && request.options.getPageSize() != 0
                && (prepared.fullyQualified || Objects.equals(client.getRawKeyspace(), prepared.keyspace))
                && request.options.prepare(variables).getValues().size() == variables.size();
        return run(plan, memtable, isEligible, new ClientCall(request, prepared, client, reply, memtable, inFlight));
    }

    private boolean offer(BatchMessage request, ClientState client, ClientReply reply) {
        List<RowStatement> statements = new ArrayList<>(request.queryOrIdList.size());
        long textBytes = 0;
        Object previousId = null;
        QueryHandler.Prepared prepared = null;
        StatementPlan plan = null;
        for (Object id : request.queryOrIdList) {
            if (!id.equals(previousId)) {
                previousId = id;
                prepared = id instanceof MD5Digest ? QueryProcessor.instance.getPrepared((MD5Digest) id) : null;
                plan = prepared == null ? null : planOf(prepared);
            }
            if (prepared == null || !(plan instanceof RowWritePlan)) {
                return false;
            }
            statements.add(((RowWritePlan) plan).statement);
            textBytes += prepared.rawCQLStatement.length();
        }
        ShortPathMemtable memtable = plan == null ? null : plan.heapMemtable();
        return plan != null
                && memtable != null
                && run(
                        new BatchMessagePlan(plan.table, request, statements),
                        memtable,
                        isEligible(request, request.options, textBytes),
                        new ClientCall(request, null, client, reply, memtable, inFlight));
    }

    private static boolean run(StatementPlan plan, ShortPathMemtable memtable, boolean isEligible, ClientCall call) {
        Runnable rest = isEligible && memtable.offersShortPath() && isNodeEligible() ? begin(plan, call) : null;
        if (rest == null) {
            memtable.table().requests.count(false);
            return false;
        }
        ClientMetrics.instance.markRequestDispatched();
        ReplyPacker.addTo(call.channel());
        finish(rest, call);
        return true;
    }

    private @Nullable StatementPlan planOf(QueryHandler.Prepared prepared) {
        Optional<StatementPlan> plan = plans.get(prepared);
        return (plan != null ? plan : plans.computeIfAbsent(prepared, StatementPlan::of)).orElse(null);
    }

    /**
     * Returns true if the node has joined the ring, and no feature is enabled that must see every request and may block
     * while doing so.
     */
    private static boolean isNodeEligible() {
        return StorageProxy.isSafeToPerformRead()
                && ClientState.getCQLQueryHandler().equals(QueryProcessor.instance)
                && !QueryEvents.instance.hasListeners()
                && StorageService.instance.getTraceProbability() == 0
                && !DatabaseDescriptor.getPartitionDenylistEnabled()
                && !DatabaseDescriptor.getCIDRAuthorizer().requireAuthorization();
    }

    private static boolean isEligible(Message.Request request, QueryOptions options, long textBytes) {
        return request.getSource().header.bodySizeInBytes + textBytes <= MAX_REQUEST_BYTES
                && request.getCustomPayload() == null
                && options.getProtocolVersion().isGreaterOrEqualTo(ProtocolVersion.V4);
    }

    /** As {@link StatementPlan#begin}, after the check of the client's permissions. Does not throw. */
    private static @Nullable Runnable begin(StatementPlan plan, ClientCall call) {
        ClientWarn.instance.captureWarnings();
        try {
            plan.authorize(call.client());
            return plan.begin(call);
        } catch (RequestValidationException refusal) {
            // Return the error instead of declining. The ordinary path would repeat the checks, and a guardrail would
            // report the same violation twice.
            return () -> call.fail(refusal);
        } catch (ShortPathExit | UnavailableException leftToTheOrdinaryPath) {
            return null;
        } catch (RuntimeException | AssertionError | InternalError e) {
            LOG.debug("The ordinary path is left to meet this failure again, and to report it", e);
            return null;
        } finally {
            call.setWarnings(ClientWarn.instance.getWarnings());
            ClientWarn.instance.resetWarnings();
        }
    }

    /**
     * Runs the work that may have an effect. A failure goes to the client, because a retry could apply a write twice.
     */
    private static void finish(Runnable rest, ClientCall call) {
        try {
            rest.run();
        } catch (RuntimeException | AssertionError e) {
            if (call.hasEnded()) {
                throw e;
            }
            call.fail(e);
        }
    }
}
