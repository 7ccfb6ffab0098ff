package io.cassandrapmem.node.shortpath.coordinator;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.cassandra.concurrent.DebuggableTask.RunnableDebuggableTask;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.filter.TombstoneOverwhelmingException;
import org.apache.cassandra.exceptions.QueryCancelledException;
import org.apache.cassandra.exceptions.RequestFailureReason;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.net.Verb;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * This node's part of a {@link ReplicatedRead} that needs one replica and may need files. It runs on Cassandra's read
 * stage, with the same deadline as a local read there. It makes the client's result directly, where the ordinary path
 * serializes the rows and has a waiting request thread parse them again.
 *
 * <p>Immutable. One thread of the stage runs it once.
 */
final class StagedRead implements RunnableDebuggableTask {
    private static final Logger LOG = LoggerFactory.getLogger(StagedRead.class);

    private final ReadCommand command;
    private final Dispatcher.RequestTime time;
    private final Supplier<ResultMessage.@Nullable Rows> reader;
    private final Consumer<Consumer<ReplicatedRead>> post;

    /**
     * @param reader executes the command, and returns null if only the ordinary path can make the result
     * @param post runs an event of the read on the client's event loop
     */
    StagedRead(
            ReadCommand command,
            Dispatcher.RequestTime time,
            Supplier<ResultMessage.@Nullable Rows> reader,
            Consumer<Consumer<ReplicatedRead>> post) {
        this.command = command;
        this.time = time;
        this.reader = reader;
        this.post = post;
    }

    @Override
    public void run() {
        Consumer<ReplicatedRead> outcome = ReplicatedRead::moveToOrdinaryPath;
        ClientWarn.instance.captureWarnings();
        try {
            outcome = read();
        } catch (QueryCancelledException pastTheDeadline) {
            outcome = drop();
        } catch (TombstoneOverwhelmingException e) {
            LOG.error("{}", e.getMessage());
            outcome = read -> read.receiveFailure(
                    FBUtilities.getBroadcastAddressAndPort(), RequestFailureReason.READ_TOO_MANY_TOMBSTONES);
        } catch (RuntimeException e) {
            LOG.debug("The ordinary path is left to meet this failure again, and to report it", e);
        } finally {
            ClientWarn.instance.resetWarnings();
            post.accept(outcome);
        }
    }

    private Consumer<ReplicatedRead> read() {
        long allowedNanos = time.computeDeadline(Verb.READ_REQ.expiresAfterNanos()) - time.startedAtNanos();
        if (elapsedNanos() > allowedNanos) {
            return drop();
        }
        command.setMonitoringTime(
                time.startedAtNanos(), false, allowedNanos, DatabaseDescriptor.getSlowQueryTimeout(NANOSECONDS));
        ResultMessage.Rows rows = reader.get();
        MessagingService.instance()
                .latencySubscribers
                .add(FBUtilities.getBroadcastAddressAndPort(), elapsedNanos(), NANOSECONDS);
        if (!command.complete()) {
            return drop();
        }
        List<String> warnings = ClientWarn.instance.getWarnings();
        return rows == null ? ReplicatedRead::moveToOrdinaryPath : read -> read.receiveStaged(rows, warnings);
    }

    /** Counts a read that has missed its deadline. The read's own timer tells the client. */
    private Consumer<ReplicatedRead> drop() {
        MessagingService.instance().metrics.recordSelfDroppedMessage(Verb.READ_REQ, elapsedNanos(), NANOSECONDS);
        return read -> {};
    }

    private long elapsedNanos() {
        return System.nanoTime() - time.startedAtNanos();
    }

    @Override
    public long creationTimeNanos() {
        return time.enqueuedAtNanos();
    }

    @Override
    public long startTimeNanos() {
        return time.startedAtNanos();
    }

    @Override
    public String description() {
        return command.toCQLString();
    }
}
