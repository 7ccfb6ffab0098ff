package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.rmi.UnmarshalException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.management.JMException;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.Query;
import javax.management.remote.JMXConnector;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * Tests a table of 300 large partitions that together exceed the Java heap. A node exits if it runs out of Java heap. A
 * soak uses values of 8 MiB and a Java heap of 1 GiB; other runs use 1 MiB and 256 MiB.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class LargePartitionsTest {
    private static final boolean SOAK = Boolean.getBoolean("soak");
    private static final int PARTITIONS = 300;
    private static final int VALUE_BYTES = (SOAK ? 8 : 1) << 20;
    private static final int SCANS = 32;
    private static final int COLOURS = 10;
    /** The first node's token. The second node gets the second-lowest token, so the first keeps 1/16 of the ring. */
    private static final long FIRST_TOKEN = Long.MIN_VALUE + (1L << 60);

    @AutoClose
    private static final Cluster CLUSTER = new Cluster(
            "--set",
            "num_tokens=1",
            "--set",
            "stream_throughput_outbound=0MiB/s",
            "--set",
            "entire_sstable_stream_throughput_outbound=0MiB/s",
            "--pmem",
            "size=" + (SOAK ? "4GiB" : "1GiB"),
            "--jvm",
            SOAK ? "-Xmx1g" : "-Xmx256m");

    private static Node node;
    private static long allocatedByAScrapeWhenEmpty;

    @BeforeAll
    static void load() throws Exception {
        node = CLUSTER.add("--set", "initial_token=" + FIRST_TOKEN);
        node.cql().createKeyspace(KEYSPACE);
        node.cql().execute("CREATE TABLE ks.large (k int PRIMARY KEY, colour int, v blob) WITH memtable = 'pmem'");
        // The first scrape also loads classes.
        bytesAllocatedByAScrape();
        allocatedByAScrapeWhenEmpty = bytesAllocatedByAScrape();

        PreparedStatement insert = node.cql().session().prepare("INSERT INTO ks.large (k, colour, v) VALUES (?, ?, ?)");
        for (int k = 0; k < PARTITIONS; k++) {
            node.cql().session().execute(insert.bind(k, k % COLOURS, Blobs.value(k, VALUE_BYTES)));
        }
        assertThat(node.sstables(KEYSPACE, "large")).isEmpty();
    }

    /** Whatever is read from a heap is copied to the Java heap, so the bytes allocated bound the bytes read. */
    @Test
    @Order(1)
    void aScrapeOfAllGaugesReadsNoValues() throws Exception {
        long allocated = bytesAllocatedByAScrape() - allocatedByAScrapeWhenEmpty;

        System.out.println("The partitions add " + allocated + " bytes to what a scrape allocates");
        assertThat(allocated).as("less than one value of a soak").isLessThan(8 << 20);
        try (JMXConnector connector = node.jmx()) {
            ObjectName largest = new ObjectName(
                    "org.apache.cassandra.metrics:type=Table,keyspace=ks,scope=large,name=MaxPartitionSize");
            assertThat((long) connector.getMBeanServerConnection().getAttribute(largest, "Value"))
                    .isBetween((long) VALUE_BYTES, 2L * VALUE_BYTES);
        }
    }

    @Test
    @Order(2)
    void manyScansRunAtOnce() throws Exception {
        // For a query of key columns alone, Cassandra puts the whole rows of a page into the replica's response.
        assertThat(keysOfConcurrentScans("SELECT k FROM ks.large LIMIT 1")).hasSize(1);
        int limit = SOAK ? PARTITIONS : 30;
        assertThat(keysOfConcurrentScans("SELECT k, colour FROM ks.large LIMIT " + limit))
                .hasSize(limit)
                .doesNotHaveDuplicates();
    }

    @Test
    @Order(3)
    void anIndexIsBuiltAndSearched() {
        node.cql().execute("CREATE INDEX ON ks.large (colour) USING 'sai'");

        // An index refuses queries during its build.
        List<Integer> found = await().atMost(Duration.ofMinutes(5))
                .ignoreException(ReadFailureException.class)
                .until(() -> keys("SELECT k, colour FROM ks.large WHERE colour = 3"), Objects::nonNull);
        assertThat(found)
                .containsExactlyInAnyOrderElementsOf(IntStream.range(0, PARTITIONS)
                        .filter(k -> k % COLOURS == 3)
                        .boxed()
                        .toList());
    }

    @Test
    @Order(4)
    void aSnapshotHasEveryValue() throws IOException {
        node.nodetool("snapshot", "--tag", "all", KEYSPACE);

        long bytes = 0;
        for (Path file : node.snapshotFiles(KEYSPACE, "large", "all")) {
            bytes += file.toString().endsWith("-Data.db") ? Files.size(file) : 0;
        }
        assertThat(bytes).as("the values are random").isGreaterThan((long) PARTITIONS * VALUE_BYTES);
        node.nodetool("clearsnapshot", "--all");
    }

    @Test
    @Order(5)
    void theRowsStreamToAnotherNodeAndCleanupRemovesThem() {
        Node other = CLUSTER.add("--set", "initial_token=" + (Long.MIN_VALUE + 1), "--set", "auto_bootstrap=false");
        replicate(2, other);
        other.nodetool("rebuild", "--keyspace", KEYSPACE);
        replicate(1, other);

        node.nodetool("cleanup", KEYSPACE);

        assertThat(node.tableFigure(KEYSPACE, "large", "partitions"))
                .isEqualTo(keys("SELECT k, colour FROM ks.large WHERE token(k) <= " + FIRST_TOKEN)
                        .size())
                .isBetween(1L, PARTITIONS / 8L);
        for (int k = 0; k < PARTITIONS; k++) {
            Row row =
                    other.cql().execute("SELECT v FROM ks.large WHERE k = ?", k).one();
            assertThat(row != null && row.getByteBuffer(0).equals(Blobs.value(k, VALUE_BYTES)))
                    .as("value %d is intact", k)
                    .isTrue();
        }
    }

    private static void replicate(int replicas, Node other) {
        node.cql()
                .execute("ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': "
                        + replicas + "}");
        Cluster.awaitAgreement(node, other);
    }

    /** Runs the query from many threads at once, asserts that all get the same keys, and returns those keys. */
    private static List<Integer> keysOfConcurrentScans(String query) throws Exception {
        ExecutorService clients = Executors.newFixedThreadPool(SCANS);
        try {
            Callable<List<Integer>> scan = () -> keys(query);
            Set<List<Integer>> answers = new HashSet<>();
            for (Future<List<Integer>> answer : clients.invokeAll(Collections.nCopies(SCANS, scan))) {
                answers.add(answer.get());
            }
            assertThat(answers).hasSize(1);
            return answers.iterator().next();
        } finally {
            clients.shutdownNow();
        }
    }

    private static List<Integer> keys(String query) {
        List<Integer> keys = new ArrayList<>();
        node.cql()
                .session()
                .execute(SimpleStatement.newInstance(query).setPageSize(30))
                .forEach(row -> keys.add(row.getInt("k")));
        return keys;
    }

    private static long bytesAllocatedByAScrape() throws IOException, JMException {
        try (JMXConnector connector = node.jmx()) {
            MBeanServerConnection server = connector.getMBeanServerConnection();
            Set<ObjectName> gauges = server.queryNames(
                    new ObjectName("org.apache.cassandra.metrics:*"),
                    Query.finalSubString(Query.classattr(), Query.value("JmxGauge")));
            assertThat(gauges).hasSizeGreaterThan(1000);
            Map<Long, Long> before = allocationsOfJmxThreads(server);
            for (ObjectName gauge : gauges) {
                try {
                    server.getAttribute(gauge, "Value");
                } catch (UnmarshalException e) {
                    // The node has computed the value, but this JVM lacks the Cassandra classes to deserialize it.
                    assertThat(e).hasCauseInstanceOf(ClassNotFoundException.class);
                }
            }
            return allocationsOfJmxThreads(server).entrySet().stream()
                    .mapToLong(thread -> thread.getValue() - before.getOrDefault(thread.getKey(), 0L))
                    .sum();
        }
    }

    /** Returns the bytes that each JMX thread of the node has allocated, keyed by thread id. */
    private static Map<Long, Long> allocationsOfJmxThreads(MBeanServerConnection server) throws IOException {
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(server, ThreadMXBean.class);
        Map<Long, Long> bytes = new HashMap<>();
        Stream.of(threads.getThreadInfo(threads.getAllThreadIds()))
                .filter(thread -> thread != null && thread.getThreadName().startsWith("RMI TCP Connection"))
                .forEach(thread ->
                        bytes.put(thread.getThreadId(), threads.getThreadAllocatedBytes(thread.getThreadId())));
        assertThat(bytes).isNotEmpty();
        return bytes;
    }
}
