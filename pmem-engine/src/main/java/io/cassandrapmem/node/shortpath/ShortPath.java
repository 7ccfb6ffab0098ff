package io.cassandrapmem.node.shortpath;

import com.google.common.collect.MapMaker;
import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import io.cassandrapmem.node.shortpath.coordinator.InFlight;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.overlay.ClientReply;
import io.cassandrapmem.overlay.ShortPathExit;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentMap;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.QueryEvents;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.exceptions.RequestValidationException;
import org.apache.cassandra.exceptions.UnavailableException;
import org.apache.cassandra.metrics.ClientMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.StorageProxy;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.ExecuteMessage;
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
     * This limit bounds the work of a write, and keeps the write far below any {@code max_mutation_size} that
     * the short path accepts.
     */
    private static final int MAX_REQUEST_BYTES = 8 << 10;

    /**
     * The plan of each prepared statement, or empty if the statement can have none. The keys are weak, so a plan is
     * dropped with its statement, which Cassandra evicts when a schema change affects the statement.
     */
    private final ConcurrentMap<QueryHandler.Prepared, Optional<StatementPlan>> plans =
            new MapMaker().weakKeys().makeMap();

    private final InFlight inFlight = new InFlight();

    /**
     * Returns true if the request has been ended through {@code reply}, or will be. Returns false if the request has had
     * no effect, and must take the ordinary path.
     */
    public boolean take(ExecuteMessage request, ClientState client, ClientReply reply) {
        ShortPathExit.setOnShortPath(true);
        try {
            return offer(request, client, reply);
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
        Memtable current = plan == null ? null : plan.table.getCurrentMemtable();
        if (prepared == null || plan == null || !(current instanceof HeapMemtable)) {
            return false;
        }
        HeapMemtable memtable = (HeapMemtable) current;
        if (!memtable.offersShortPath() || !isNodeEligible() || !isEligible(request, prepared, client)) {
            memtable.table().requests.count(false);
            return false;
        }
        ClientCall call = new ClientCall(request, prepared, client, reply, memtable, inFlight);
        Runnable rest = begin(plan, prepared.statement, call);
        if (rest == null) {
            memtable.table().requests.count(false);
            return false;
        }
        ClientMetrics.instance.markRequestDispatched();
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

    private static boolean isEligible(ExecuteMessage request, QueryHandler.Prepared prepared, ClientState client) {
        return request.getSource().header.bodySizeInBytes + prepared.rawCQLStatement.length() <= MAX_REQUEST_BYTES
                && request.getCustomPayload() == null
                && request.options.getProtocolVersion().isGreaterOrEqualTo(ProtocolVersion.V4)
                && request.options.getPageSize() != 0
                && (prepared.fullyQualified || Objects.equals(client.getRawKeyspace(), prepared.keyspace));
    }

    /** As {@link StatementPlan#begin}, with the checks that come before every statement. Does not throw. */
    private static @Nullable Runnable begin(StatementPlan plan, CQLStatement statement, ClientCall call) {
        ClientWarn.instance.captureWarnings();
        try {
            QueryOptions options = call.options.prepare(statement.getBindVariables());
            if (options.getValues().size() != statement.getBindVariables().size()) {
                return null;
            }
            statement.authorize(call.client());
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

    /** Runs the work that may have an effect. A failure goes to the client, because a retry could apply a write twice. */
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
