package io.cassandrapmem.node.shortpath.coordinator;

import io.cassandrapmem.node.shortpath.replica.NonBlockingCallback;
import io.cassandrapmem.node.shortpath.replica.Turn;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.cassandra.concurrent.Stage;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.ReadResponse;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.exceptions.ReadFailureException;
import org.apache.cassandra.exceptions.ReadTimeoutException;
import org.apache.cassandra.exceptions.RequestFailureReason;
import org.apache.cassandra.locator.InetAddressAndPort;
import org.apache.cassandra.locator.Replica;
import org.apache.cassandra.locator.ReplicaPlan;
import org.apache.cassandra.metrics.TableMetrics;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.net.RequestCallback;
import org.apache.cassandra.service.StorageProxy;
import org.apache.cassandra.service.reads.NeverSpeculativeRetryPolicy;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A read that waits for its replicas: for the data of one, and for the digests of the others. If this node is a
 * replica, its own copy is the data. The read speculates, times out and fails as Cassandra's
 * {@code AbstractReadExecutor} does. If the digests differ, the read moves to the ordinary path, which repairs. A read
 * that needs only this node, but may need its files, waits for a {@link StagedRead} in the same way.
 *
 * <p>Only the client's event loop uses a read. Responses arrive on other threads, and {@link Listener} passes them to
 * that loop.
 */
public final class ReplicatedRead {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicatedRead.class);

    private final ClientCall call;
    private final SinglePartitionReadCommand command;
    private final int quorum;
    private final int firstContacts;
    private final int heldBytes;
    private final boolean isReplica;
    private final Function<ReadResponse, @Nullable ReadData> decoder;
    /** The other live replicas, nearest first. The first {@link #asked} of them have been sent a request. */
    private final List<Replica> others;

    private final Listener listener;
    private final List<ByteBuffer> digests = new ArrayList<>(2);
    private final Map<InetAddressAndPort, RequestFailureReason> failures = new HashMap<>();
    private @Nullable ReadData data;
    private @Nullable Future<?> timer;
    private int asked;
    private boolean hasSpeculated;

    /**
     * @param plan must have no transient replica
     * @param local this node's data; null if the read is staged, or if this node is no replica that the read may use
     * @param decoder converts another replica's data, or returns null if the data is too large for an event loop
     * @param heldBytes the size of the data that the read keeps while it waits
     */
    public ReplicatedRead(
            ClientCall call,
            SinglePartitionReadCommand command,
            ReplicaPlan.ForTokenRead plan,
            @Nullable ReadData local,
            Function<ReadResponse, @Nullable ReadData> decoder,
            int heldBytes) {
        this.call = call;
        this.command = command;
        this.quorum = plan.readQuorum();
        this.firstContacts = plan.contacts().size();
        this.heldBytes = heldBytes;
        this.data = local;
        this.decoder = decoder;
        this.others = new ArrayList<>(plan.readCandidates().size());
        plan.readCandidates().forEach(replica -> {
            if (!replica.isSelf()) {
                others.add(replica);
            }
        });
        this.isReplica = others.size() < plan.readCandidates().size();
        this.listener = new Listener(this);
    }

    public void start() {
        assert isReplica == (data != null);
        begin(ReplicatedRead::askFirstContacts);
    }

    /**
     * Starts a read whose only contact is this node.
     *
     * @param reader executes the command on the read stage; returns null if only the ordinary path can make the result
     */
    public void startStaged(Supplier<ResultMessage.@Nullable Rows> reader) {
        assert isReplica && firstContacts == 1 && data == null;
        call.countAsMiss();
        begin(read -> {
            Stage.READ.execute(new StagedRead(command, call.time, reader, listener::post));
            askFirstContacts();
        });
    }

    private void begin(Consumer<ReplicatedRead> firstEvent) {
        Turn.join(call.loop);
        call.inFlight.add(heldBytes);
        step(firstEvent);
    }

    private void askFirstContacts() {
        if (data != null) {
            CoordinatorMetrics.tellSnitchOfLocalRead(call);
        }
        // The plan has more contacts than the quorum only if the table always speculates. Cassandra does not count that
        // as speculation if every live replica is a contact.
        hasSpeculated = firstContacts > quorum && firstContacts < others.size() + (isReplica ? 1 : 0);
        if (hasSpeculated) {
            metrics().speculativeRetries.inc();
        }
        int dataRequests = isReplica ? 0 : hasSpeculated ? 2 : 1;
        while (contacts() < firstContacts) {
            askNext(asked < dataRequests);
        }
        long speculateAtNanos =
                call.time.startedAtNanos() + TimeUnit.MICROSECONDS.toNanos(call.cfs.sampleReadLatencyMicros);
        if (!hasSpeculated && speculateAtNanos - deadlineNanos() < 0) {
            setTimer(speculateAtNanos, ReplicatedRead::speculate);
        } else {
            setTimer(deadlineNanos(), ReplicatedRead::timeOut);
        }
    }

    private void askNext(boolean wantsData) {
        Replica replica = others.get(asked++);
        MessagingService messaging = MessagingService.instance();
        int digestVersion = Math.min(MessagingService.current_version, messaging.versions.get(replica.endpoint()));
        ReadCommand request =
                wantsData ? command : command.copyAsDigestQuery(replica).setDigestVersion(digestVersion);
        messaging.sendWithCallback(request.createMessage(false, call.time), replica.endpoint(), listener);
    }

    private void speculate() {
        if (!command.metadata().params.speculativeRetry.equals(NeverSpeculativeRetryPolicy.INSTANCE)) {
            if (asked < others.size()) {
                metrics().speculativeRetries.inc();
                hasSpeculated = true;
                askNext(data == null);
            } else if (call.options.getConsistency() != ConsistencyLevel.ALL) {
                metrics().speculativeInsufficientReplicas.inc();
            }
        }
        setTimer(deadlineNanos(), ReplicatedRead::timeOut);
    }

    private void receive(ReadResponse response) {
        ReadData decoded = response.isDigestResponse() ? null : decoder.apply(response);
        if (response.isDigestResponse()) {
            digests.add(response.digest(command));
        } else if (decoded == null) {
            call.moveToOrdinaryPath();
            return;
        } else if (data == null) {
            data = decoded;
        } else {
            digests.add(decoded.digest());
        }
        if (data != null && received() >= quorum) {
            resolve(data);
        }
    }

    private void resolve(ReadData agreed) {
        if (!digests.isEmpty() && Collections.frequency(digests, agreed.digest()) < digests.size()) {
            call.table.digestMismatches.increment();
            call.moveToOrdinaryPath();
            return;
        }
        ResultMessage.Rows result = agreed.result();
        if (result == null) {
            call.moveToOrdinaryPath();
        } else {
            answer(result);
        }
    }

    void receiveStaged(ResultMessage.Rows result, @Nullable List<String> warnings) {
        call.setWarnings(warnings);
        answer(result);
    }

    private void answer(ResultMessage.Rows result) {
        CoordinatorMetrics.recordRead(call, isReplica, null);
        call.answer(result);
    }

    void moveToOrdinaryPath() {
        call.moveToOrdinaryPath();
    }

    void receiveFailure(InetAddressAndPort from, RequestFailureReason reason) {
        failures.put(from, reason);
        if (quorum + failures.size() <= contacts()) {
            return;
        }
        if (RequestCallback.isTimeout(failures)) {
            timeOut();
        } else {
            ReadFailureException failure =
                    new ReadFailureException(call.options.getConsistency(), received(), quorum, data != null, failures);
            CoordinatorMetrics.recordRead(call, isReplica, failure);
            call.fail(failure);
        }
    }

    private void timeOut() {
        if (hasSpeculated) {
            metrics().speculativeFailedRetries.inc();
        }
        ReadTimeoutException timeout =
                new ReadTimeoutException(call.options.getConsistency(), received(), quorum, data != null);
        StorageProxy.logRequestException(timeout, List.of(command));
        CoordinatorMetrics.recordRead(call, isReplica, timeout);
        call.fail(timeout);
    }

    /** Runs one event of a read that has not ended, and releases what the read holds if the event ends it. */
    private void step(Consumer<ReplicatedRead> event) {
        if (call.hasEnded()) {
            return;
        }
        try {
            event.accept(this);
        } catch (RuntimeException | AssertionError e) {
            if (call.hasEnded()) {
                throw e;
            }
            LOG.debug("The ordinary path is left to meet this failure again, and to report it", e);
            call.moveToOrdinaryPath();
        } finally {
            if (call.hasEnded()) {
                release();
            }
        }
    }

    private void release() {
        if (timer != null) {
            timer.cancel(false);
        }
        listener.read = null;
        call.inFlight.remove(heldBytes);
    }

    private void setTimer(long atNanos, Consumer<ReplicatedRead> event) {
        timer = call.loop.schedule(() -> step(event), atNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
    }

    private long deadlineNanos() {
        return call.time.computeDeadline(command.getTimeout(TimeUnit.NANOSECONDS));
    }

    private int contacts() {
        return asked + (isReplica ? 1 : 0);
    }

    private int received() {
        return digests.size() + (data == null ? 0 : 1);
    }

    private TableMetrics metrics() {
        return call.cfs.metric;
    }

    /**
     * Passes the replicas' responses to the read's event loop. Cassandra keeps a callback until its replica responds or
     * its message expires. So the listener lets go of a read that has ended, and with it of the read's data.
     */
    private static final class Listener implements RequestCallback<ReadResponse>, NonBlockingCallback {
        volatile @Nullable ReplicatedRead read;

        Listener(ReplicatedRead read) {
            this.read = read;
        }

        @Override
        public void onResponse(Message<ReadResponse> message) {
            post(waiting -> waiting.receive(message.payload));
        }

        @Override
        public void onFailure(InetAddressAndPort from, RequestFailureReason reason) {
            post(waiting -> waiting.receiveFailure(from, reason));
        }

        @Override
        public boolean invokeOnFailure() {
            return true;
        }

        @Override
        public boolean trackLatencyForSnitch() {
            return true;
        }

        private void post(Consumer<ReplicatedRead> event) {
            ReplicatedRead waiting = read;
            if (waiting != null) {
                Turn.post(waiting.call.loop, () -> waiting.step(event));
            }
        }
    }
}
