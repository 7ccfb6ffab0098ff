package io.cassandrapmem.node.shortpath.coordinator;

import io.cassandrapmem.node.shortpath.replica.LocalWrite;
import io.cassandrapmem.node.shortpath.replica.NonBlockingCallback;
import io.cassandrapmem.node.shortpath.replica.Turn;
import io.cassandrapmem.overlay.LocalApplier;
import io.cassandrapmem.storage.store.CommitQueue;
import java.util.Objects;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.cassandra.concurrent.Stage;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.IMutation;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.WriteType;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.exceptions.OverloadedException;
import org.apache.cassandra.exceptions.RequestExecutionException;
import org.apache.cassandra.exceptions.RequestFailureReason;
import org.apache.cassandra.exceptions.WriteFailureException;
import org.apache.cassandra.exceptions.WriteTimeoutException;
import org.apache.cassandra.locator.InOurDc;
import org.apache.cassandra.locator.InetAddressAndPort;
import org.apache.cassandra.locator.ReplicaPlan;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.service.StorageProxy;
import org.apache.cassandra.service.WriteResponseHandler;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;

/**
 * A write that waits for its replicas, which may be only this node with its {@link CommitQueue}. Cassandra sends it,
 * writes its hints and counts its acknowledgements. This class replaces only the thread that would wait for them.
 *
 * <p>A write that has started never moves to the ordinary path, which would build a second, different mutation. It
 * counts as {@linkplain InFlight in flight} until the client has its answer and every replica has reported, but no
 * longer than until its deadline.
 *
 * <p>Thread-safe. Replicas report on messaging loops, on committers and on stages. The client's event loop runs
 * {@link #start}, the timer and the answer.
 */
public final class ReplicatedWrite extends WriteResponseHandler<IMutation>
        implements NonBlockingCallback, LocalApplier {
    /** A waiting write holds its values in the request, in the mutation and in the serialized mutation. */
    private static final int COPIES = 3;

    private final ClientCall call;
    private final PartitionUpdate update;
    private final Mutation mutation;
    private final int heldBytes;
    /** One for each live replica that has not reported, and one until the client has been answered. */
    private final AtomicInteger unsettled;

    /** Set before the mutation is sent, and so before any other thread can reach this object. */
    private @Nullable Future<?> timer;

    /** @param plan must have no transient replica */
    public ReplicatedWrite(ClientCall call, PartitionUpdate update, ReplicaPlan.ForWrite plan) {
        this(call, update, new Mutation(update), plan);
    }

    private ReplicatedWrite(ClientCall call, PartitionUpdate update, Mutation mutation, ReplicaPlan.ForWrite plan) {
        super(plan, WriteType.SIMPLE, mutation.hintOnFailure(), call.time);
        assert plan.contacts().size() == plan.liveAndDown().size() : "the write must go to every replica at once";
        this.call = call;
        this.update = update;
        this.mutation = mutation;
        this.heldBytes = COPIES * call.requestBytes();
        this.unsettled = new AtomicInteger(plan.live().size() + 1);
    }

    public void start() {
        Turn.join(call.loop);
        timer = call.loop.schedule(this::expire, currentTimeoutNanos(), TimeUnit.NANOSECONDS);
        call.inFlight.add(heldBytes);
        try {
            StorageProxy.sendToHintedReplicas(
                    mutation,
                    replicaPlan,
                    this,
                    DatabaseDescriptor.getEndpointSnitch().getLocalDatacenter(),
                    Stage.MUTATION,
                    call.time);
        } catch (OverloadedException tooManyHints) {
            // Cassandra checks for this before it sends anything, so no replica will report.
            unsettled.set(1);
            answer(tooManyHints);
        }
    }

    @Override
    public void applyLocally(Stage stage, Runnable task) {
        CommitQueue.Listener listener = isApplied -> {
            if (isApplied) {
                onResponse(null);
            } else {
                call.countAsMiss();
                stage.execute(task);
            }
        };
        if (!new LocalWrite(call.cfs, update).start(listener)) {
            listener.onOutcome(false);
        }
    }

    /** @param message null if this node has applied the write */
    @Override
    public void onResponse(@Nullable Message<IMutation> message) {
        if (message == null || waitingFor(message.from())) {
            super.onResponse(message);
        }
        settleOne();
    }

    @Override
    public void onFailure(InetAddressAndPort from, RequestFailureReason reason) {
        super.onFailure(from, reason);
        settleOne();
    }

    @Override
    protected boolean waitingFor(InetAddressAndPort from) {
        return !consistencyLevel().isDatacenterLocal() || InOurDc.endpoints().test(from);
    }

    /** Cassandra calls this when enough replicas have succeeded, and for each failure from the decisive one on. */
    @Override
    protected void signal() {
        super.signal();
        Turn.post(call.loop, () -> answer(verdict()));
    }

    /** Returns null if the write has succeeded. Cassandra's {@code get} does not block after {@link #signal}. */
    private @Nullable RequestExecutionException verdict() {
        try {
            get();
            return null;
        } catch (WriteTimeoutException | WriteFailureException failure) {
            return failure;
        }
    }

    private void expire() {
        try {
            if (!call.hasEnded()) {
                // The last acknowledgement may have just arrived. A timeout must still report too few of them.
                int acknowledged = Math.min(ackCount(), blockFor() - 1);
                answer(new WriteTimeoutException(writeType, consistencyLevel(), acknowledged, blockFor()));
            }
        } finally {
            call.inFlight.remove(heldBytes);
        }
    }

    private void answer(@Nullable RequestExecutionException failure) {
        if (call.hasEnded()) {
            return;
        }
        boolean isReplica = replicaPlan.lookup(FBUtilities.getBroadcastAddressAndPort()) != null;
        CoordinatorMetrics.recordWrite(call, update, isReplica, failure);
        if (failure == null) {
            call.acknowledge();
        } else {
            call.fail(failure);
        }
        settleOne();
    }

    private void settleOne() {
        // Either the timer is cancelled here or it runs, so the write is removed exactly once.
        if (unsettled.decrementAndGet() == 0 && Objects.requireNonNull(timer).cancel(false)) {
            call.inFlight.remove(heldBytes);
        }
    }
}
