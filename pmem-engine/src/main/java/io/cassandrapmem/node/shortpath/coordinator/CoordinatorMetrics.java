package io.cassandrapmem.node.shortpath.coordinator;

import static org.apache.cassandra.metrics.ClientRequestsMetricsHolder.readMetrics;
import static org.apache.cassandra.metrics.ClientRequestsMetricsHolder.readMetricsForLevel;
import static org.apache.cassandra.metrics.ClientRequestsMetricsHolder.writeMetrics;
import static org.apache.cassandra.metrics.ClientRequestsMetricsHolder.writeMetricsForLevel;

import com.codahale.metrics.Meter;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.exceptions.RequestExecutionException;
import org.apache.cassandra.exceptions.RequestFailureException;
import org.apache.cassandra.exceptions.RequestTimeoutException;
import org.apache.cassandra.metrics.ClientRequestMetrics;
import org.apache.cassandra.metrics.ClientRequestSizeMetrics;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;

/** Updates the metrics that Cassandra's {@code StorageProxy} updates for a request that has ended. Stateless. */
public final class CoordinatorMetrics {
    /** The dynamic snitch keeps only about a hundred samples, and takes a lock for each that it is offered. */
    private static final int READS_PER_SNITCH_SAMPLE = 16;

    private CoordinatorMetrics() {}

    /** Records a read that this node has answered at once, from its own rows. */
    public static void recordReadAlone(ClientCall call) {
        recordRead(call, true, null);
        if (ThreadLocalRandom.current().nextInt(READS_PER_SNITCH_SAMPLE) == 0) {
            tellSnitchOfLocalRead(call);
        }
    }

    static void tellSnitchOfLocalRead(ClientCall call) {
        long nanos = System.nanoTime() - call.time.startedAtNanos();
        MessagingService.instance()
                .latencySubscribers
                .add(FBUtilities.getBroadcastAddressAndPort(), nanos, TimeUnit.NANOSECONDS);
    }

    /** Records a read. The failure is null if the read has succeeded. */
    public static void recordRead(ClientCall call, boolean isReplica, @Nullable RequestExecutionException failure) {
        long nanos = record(call, readMetrics, readMetricsForLevel(call.options.getConsistency()), isReplica, failure);
        call.cfs.metric.coordinatorReadLatency.update(nanos, TimeUnit.NANOSECONDS);
    }

    /** Records a write. The failure is null if the write has succeeded. */
    public static void recordWrite(
            ClientCall call, PartitionUpdate update, boolean isReplica, @Nullable RequestExecutionException failure) {
        ConsistencyLevel level = call.options.getConsistency();
        long nanos = record(call, writeMetrics, writeMetricsForLevel(level), isReplica, failure);
        call.cfs.metric.coordinatorWriteLatency.update(nanos, TimeUnit.NANOSECONDS);
        int sizeBytes = update.dataSize();
        writeMetrics.mutationSize.update(sizeBytes);
        writeMetricsForLevel(level).mutationSize.update(sizeBytes);
        if (failure == null) {
            ClientRequestSizeMetrics.recordRowAndColumnCountMetrics(update);
        }
    }

    /** Returns the request's latency in nanoseconds. */
    private static long record(
            ClientCall call,
            ClientRequestMetrics all,
            ClientRequestMetrics ofLevel,
            boolean isReplica,
            @Nullable RequestExecutionException failure) {
        long nanos = System.nanoTime() - call.time.startedAtNanos();
        (isReplica ? all.localRequests : all.remoteRequests).mark();
        all.addNano(nanos);
        ofLevel.addNano(nanos);
        if (failure != null) {
            meterOf(failure, all).mark();
            meterOf(failure, ofLevel).mark();
        }
        return nanos;
    }

    private static Meter meterOf(RequestExecutionException failure, ClientRequestMetrics metrics) {
        if (failure instanceof RequestTimeoutException) {
            return metrics.timeouts;
        }
        return failure instanceof RequestFailureException ? metrics.failures : metrics.unavailables;
    }
}
