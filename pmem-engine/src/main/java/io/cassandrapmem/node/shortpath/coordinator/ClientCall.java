package io.cassandrapmem.node.shortpath.coordinator;

import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.ShortPathMemtable;
import io.cassandrapmem.overlay.ClientReply;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.metrics.ClientMetrics;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.BatchMessage;
import org.apache.cassandra.transport.messages.ErrorMessage;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/**
 * One execution of a prepared statement, or of a batch of them, on the short path. A call ends exactly once: with a
 * result, with an error, or by moving to the ordinary path.
 *
 * <p>Only the event loop of the client's connection uses a call. Other threads use only {@link #loop}, {@link #time}
 * and {@link #countAsMiss}.
 */
public final class ClientCall {
    public final QueryState state;
    public final QueryOptions options;
    public final Dispatcher.RequestTime time;
    public final EventLoop loop;
    /** Stays usable if the table is dropped while the call waits, unlike {@link PmemTable#cfs}. */
    final ColumnFamilyStore cfs;

    final PmemTable table;
    final InFlight inFlight;

    private final Message.Request request;
    private final QueryHandler.@Nullable Prepared prepared;
    private final ClientReply reply;
    private @Nullable List<String> warnings;
    private boolean hasEnded;
    private volatile boolean hasUsedStage;

    /** @param prepared the statement of an {@link ExecuteMessage}, or null for a {@link BatchMessage} */
    public ClientCall(
            Message.Request request,
            QueryHandler.@Nullable Prepared prepared,
            ClientState client,
            ClientReply reply,
            ShortPathMemtable memtable,
            InFlight inFlight) {
        this.request = request;
        this.prepared = prepared;
        this.reply = reply;
        this.loop = reply.loop();
        this.cfs = memtable.cfs();
        this.table = memtable.table();
        this.inFlight = inFlight;
        this.state = new QueryState(client);
        this.options = prepared == null ? ((BatchMessage) request).options : ((ExecuteMessage) request).options;
        this.time = new Dispatcher.RequestTime(request.createdAtNanos);
    }

    public ClientState client() {
        return state.getClientState();
    }

    public Channel channel() {
        return request.connection().channel();
    }

    /** Returns whether the node may take on another request that waits for replicas. */
    public boolean mayWait() {
        return inFlight.hasRoom();
    }

    /** Sets the warnings that the result or the error will carry. */
    public void setWarnings(@Nullable List<String> warnings) {
        this.warnings = warnings;
    }

    public boolean hasEnded() {
        return hasEnded;
    }

    public void answer(ResultMessage.Rows rows) {
        chooseMetadata(rows.result.metadata);
        send(rows);
    }

    /** Answers that a write has succeeded. */
    public void acknowledge() {
        send(new EncodedVoid());
    }

    /** Sends the error that Cassandra sends for this exception. Cassandra logs an exception that it does not expect. */
    public void fail(Throwable failure) {
        send(ErrorMessage.fromExceptionNoStreamId(failure));
    }

    /** Makes Cassandra run the statement from the start. The call must have changed no data. */
    void moveToOrdinaryPath() {
        end(false);
        reply.runOnRequestThread(time);
    }

    /** Notes that this node has needed one of Cassandra's stages for the call. */
    void countAsMiss() {
        hasUsedStage = true;
    }

    int requestBytes() {
        return (int) request.getSource().header.bodySizeInBytes;
    }

    private void send(Message.Response response) {
        end(!hasUsedStage);
        ClientMetrics.instance.queueTime(0, TimeUnit.NANOSECONDS);
        if (prepared != null) {
            QueryProcessor.metrics.preparedStatementsExecuted.inc();
        }
        response.setWarnings(warnings);
        reply.send(response);
    }

    private void end(boolean onShortPath) {
        assert loop.inEventLoop() && !hasEnded : "a call ends once, on its event loop";
        hasEnded = true;
        table.requests.count(onShortPath);
    }

    /**
     * Omits the columns' names and types if the client asked for that and has the current metadata. From protocol v5
     * on, tells a client with outdated metadata that the metadata has changed.
     */
    private void chooseMetadata(ResultSet.ResultMetadata metadata) {
        boolean clientSendsMetadataId = options.getProtocolVersion().isGreaterOrEqualTo(ProtocolVersion.V5);
        boolean clientHasCurrentMetadata = metadata.getResultMetadataId()
                .equals(
                        clientSendsMetadataId
                                ? ((ExecuteMessage) request).resultMetadataId
                                : Objects.requireNonNull(prepared).resultMetadataId);
        if (clientHasCurrentMetadata && options.skipMetadata()) {
            metadata.setSkipMetadata();
        } else if (!clientHasCurrentMetadata && clientSendsMetadataId) {
            metadata.setMetadataChanged();
        }
    }
}
