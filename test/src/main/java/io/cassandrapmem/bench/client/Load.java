package io.cassandrapmem.bench.client;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.HdrHistogram.Histogram;

/** Drives a workload through a client, and times each request. Not thread-safe. */
public final class Load {
    public static final int MAX_IN_FLIGHT = 8192;

    private static final long LONG_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long SHORT_WAIT_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private final Client client;
    private final Workload workload;
    private final long[] dueNanos = new long[MAX_IN_FLIGHT];
    private final int[] idleStreams = IntStream.range(0, MAX_IN_FLIGHT).toArray();
    private final Histogram latencies = new Histogram(3);
    private int inFlight;

    /** The latencies and the duration of one run. */
    public record Outcome(Histogram latencyNanos, long elapsedNanos) {
        public long operations() {
            return latencyNanos.getTotalCount();
        }

        public double perSecond() {
            return operations() * 1e9 / elapsedNanos;
        }

        public double millisAt(double percentile) {
            return latencyNanos.getValueAtPercentile(percentile) / 1e6;
        }
    }

    public Load(Client client, Workload workload) {
        this.client = client;
        this.workload = workload;
    }

    /** Simulates clients that each send their next request as soon as their previous request is answered. */
    public Outcome withClients(int clients, Duration duration) throws IOException {
        return closedLoop(clients, duration.toNanos(), Long.MAX_VALUE);
    }

    public Outcome forRequests(int clients, long requests) throws IOException {
        return closedLoop(clients, Long.MAX_VALUE, requests);
    }

    /**
     * Sends requests at a fixed rate. Latency counts from the time at which a request was due, so a stall raises the
     * latency of every request that the stall delays.
     */
    public Outcome atRate(double perSecond, Duration duration) throws IOException {
        long startNanos = begin();
        double gapNanos = 1e9 / perSecond;
        long requests = (long) (duration.toNanos() / gapNanos);
        for (long sent = 0; sent < requests || inFlight > 0; ) {
            long due = Math.min(requests, (long) ((System.nanoTime() - startNanos) / gapNanos) + 1);
            for (; sent < due && inFlight < MAX_IN_FLIGHT; sent++) {
                send(startNanos + (long) (sent * gapNanos));
            }
            client.exchange(this::receive, SHORT_WAIT_NANOS);
        }
        return new Outcome(latencies.copy(), System.nanoTime() - startNanos);
    }

    private Outcome closedLoop(int clients, long durationNanos, long requests) throws IOException {
        long startNanos = begin();
        long sent = 0;
        while (true) {
            long now = System.nanoTime();
            for (; inFlight < clients && sent < requests && now - startNanos < durationNanos; sent++) {
                send(now);
            }
            if (inFlight == 0) {
                return new Outcome(latencies.copy(), now - startNanos);
            }
            client.exchange(this::receive, LONG_WAIT_NANOS);
        }
    }

    private long begin() {
        latencies.reset();
        client.resume();
        return System.nanoTime();
    }

    private void send(long due) {
        int stream = idleStreams[inFlight++];
        dueNanos[stream] = due;
        client.queue(stream, workload);
    }

    private void receive(int stream, ByteBuffer result) {
        workload.check(stream, result);
        latencies.recordValue(Math.max(0, System.nanoTime() - dueNanos[stream]));
        idleStreams[--inFlight] = stream;
    }
}
