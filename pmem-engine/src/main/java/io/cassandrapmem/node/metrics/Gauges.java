package io.cassandrapmem.node.metrics;

import com.codahale.metrics.Gauge;
import com.google.common.base.CaseFormat;
import io.cassandrapmem.config.HeapSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.metrics.CassandraMetricsRegistry;
import org.apache.cassandra.metrics.CassandraMetricsRegistry.MetricName;
import org.apache.cassandra.metrics.DefaultNameFactory;
import org.apache.cassandra.metrics.MetricNameFactory;

/**
 * The figures of one heap or table, registered as gauges in Cassandra's metrics registry, and so in JMX. Text figures
 * are omitted, and a figure without a value reads as zero.
 *
 * <p>The list of names is filled in {@link #register}, and does not change afterwards.
 */
final class Gauges {
    private final List<MetricName> names = new ArrayList<>();

    private Gauges() {}

    static <T> Gauges register(List<Figure<T>> figures, T subject, MetricNameFactory factory) {
        Gauges gauges = new Gauges();
        for (Figure<T> figure : figures) {
            if (!figure.isText()) {
                MetricName name =
                        factory.createMetricName(CaseFormat.LOWER_UNDERSCORE.to(CaseFormat.UPPER_CAMEL, figure.name));
                Gauge<Object> gauge = () -> Objects.requireNonNullElse(figure.of(subject), 0L);
                CassandraMetricsRegistry.Metrics.register(name, gauge);
                gauges.names.add(name);
            }
        }
        return gauges;
    }

    /**
     * Names a heap's metrics. A memtable configuration can have any name, so characters that may be illegal in an MBean
     * name are replaced.
     */
    static MetricNameFactory namesOf(HeapSettings heap) {
        return new DefaultNameFactory("PmemHeap", heap.name.replaceAll("[^\\w.-]", "_"));
    }

    /**
     * Names a table's metrics with the same MBean keys as Cassandra's own table metrics, which exporters already
     * recognise.
     */
    static MetricNameFactory namesOf(ColumnFamilyStore table) {
        String group = DefaultNameFactory.GROUP_NAME;
        String keyspace = table.getKeyspaceName();
        return name -> new MetricName(
                group,
                "PmemTable",
                name,
                keyspace + "." + table.name,
                group + ":type=PmemTable,keyspace=" + keyspace + ",scope=" + table.name + ",name=" + name);
    }

    void remove() {
        names.forEach(CassandraMetricsRegistry.Metrics::remove);
    }
}
