package io.cassandrapmem.node.metrics;

import com.codahale.metrics.Timer;
import io.cassandrapmem.config.HeapSettings;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.metrics.CassandraMetricsRegistry;
import org.apache.cassandra.metrics.MetricNameFactory;

/**
 * Times a heap's commits and syncs. The timers are created before the heap is opened, because the heap reports to them.
 * Thread-safe.
 */
public final class HeapTimers {
    final Timer commits;
    final Timer syncs;

    public HeapTimers(HeapSettings settings) {
        MetricNameFactory names = Gauges.namesOf(settings);
        commits = CassandraMetricsRegistry.Metrics.timer(names.createMetricName("CommitLatency"));
        syncs = CassandraMetricsRegistry.Metrics.timer(names.createMetricName("SyncLatency"));
    }

    public void recordWriteNanos(long nanos) {
        commits.update(nanos, TimeUnit.NANOSECONDS);
    }

    public void synced(long nanos) {
        syncs.update(nanos, TimeUnit.NANOSECONDS);
    }
}
