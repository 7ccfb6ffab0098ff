package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.cql.Row;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import javax.management.InstanceNotFoundException;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests that {@code system_pmem}, JMX and {@code pmemtool status} report the same figures. */
class FiguresTest {
    private static final String METRICS = "org.apache.cassandra.metrics:";

    @AutoClose
    private static final Node NODE = new Node(Medium.FILE);

    @AutoClose
    private static JMXConnector connector;

    private static MBeanServerConnection jmx;

    @BeforeAll
    static void start() throws IOException {
        NODE.start("--pmem", "size=128MiB").cql().createKeyspace(SampleTable.KEYSPACE);
        connector = NODE.jmx();
        jmx = connector.getMBeanServerConnection();
    }

    @Test
    void aHeapCountsItsSpaceItsCommitsAndItsSyncs() throws Exception {
        long commits = NODE.heapFigure("pmem", "commits");
        long syncs = NODE.heapFigure("pmem", "syncs");
        SampleTable table = SampleTable.loaded(NODE, "counted", Memtable.PMEM);

        Row heap = NODE.cql().execute("SELECT * FROM system_pmem.heaps").one();
        assertThat(heap.getLong("commits") - commits).isEqualTo(table.partitions() + 1);
        assertThat(heap.getLong("syncs") - syncs).isGreaterThan(table.partitions());
        assertThat(heap.getLong("commit_p99_micros"))
                .isGreaterThanOrEqualTo(heap.getLong("commit_p50_micros"))
                .isPositive();
        assertThat(heap.getLong("sync_p99_micros")).isPositive();
        assertThat(heap.getDouble("shard_imbalance"))
                .as("with one wide partition")
                .isBetween(1.01, 4.0);
        assertThat(heap.getLong("fragmented_bytes")).isPositive();
        assertThat(heap.getBoolean("takes_writes")).isTrue();

        assertThat(attribute("type=PmemHeap,scope=pmem,name=CommitLatency", "Count"))
                .isEqualTo(heap.getLong("commits"));
        assertThat(attribute("type=PmemHeap,scope=pmem,name=CapacityBytes", "Value"))
                .isEqualTo(128L << 20);
        JsonNode status =
                new ObjectMapper().readTree(NODE.tryPmemtool("status", "--json").orFail());
        assertThat(status.at("/heaps/0/commits").asLong()).isEqualTo(heap.getLong("commits"));
        assertThat(status.at("/heaps/0").size()).isEqualTo(heap.size());
        assertThat(status.path("tables").findValuesAsText("table_name")).contains(table.name);
    }

    @Test
    void aTableHasItsGaugesForAsLongAsItExists() throws Exception {
        SampleTable table = SampleTable.loaded(NODE, "gauged", Memtable.PMEM);
        String gauge = "type=PmemTable,keyspace=ks,scope=gauged,name=Partitions";
        await().ignoreException(InstanceNotFoundException.class)
                .until(() -> attribute(gauge, "Value").equals(table.partitions()));

        table.createAgain(table.drop());
        await().ignoreException(InstanceNotFoundException.class)
                .until(() -> attribute(gauge, "Value").equals(0L));
        table.drop();
        await().until(() -> !jmx.isRegistered(new ObjectName(METRICS + gauge)));
    }

    @Test
    void statusFollowsATableOutOfTheHeapAndBack() {
        SampleTable table = SampleTable.loaded(NODE, "moving", Memtable.PMEM);
        NODE.spill(SampleTable.KEYSPACE, table.name);

        assertThat(NODE.tryPmemtool("status").orFail())
                .contains("Heap pmem in " + NODE.heap(), "file, durability power", "size 128 MiB")
                .containsPattern("ks.moving +0 +0 bytes +0 bytes +1 +0 +- +spilled, until");
        NODE.tryPmemtool("absorb", SampleTable.KEYSPACE, table.name).orFail();
        assertThat(table.usage().getBoolean("spilled")).isFalse();
        assertThat(table.usage().getLong("absorb_remaining_bytes")).isZero();
    }

    private static Object attribute(String name, String attribute) throws Exception {
        return jmx.getAttribute(new ObjectName(METRICS + name), attribute);
    }
}
