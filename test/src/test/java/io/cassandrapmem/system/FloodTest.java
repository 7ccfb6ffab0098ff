package io.cassandrapmem.system;

import static com.datastax.oss.driver.api.core.ConsistencyLevel.QUORUM;
import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.DriverException;
import com.datastax.oss.driver.api.core.cql.BoundStatement;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Floods two nodes for five minutes, while the third replica runs for only a tenth of the time. Each node has a Java
 * heap of 512 MiB, and exits if that runs out.
 */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class FloodTest {
    private static final Duration FLOOD = Duration.ofMinutes(5);
    private static final Duration PAUSED = Duration.ofMillis(1800);
    private static final Duration RUNNING = Duration.ofMillis(200);
    /** Nearly all that the driver allows on one connection. */
    private static final int IN_FLIGHT_PER_NODE = 1000;

    private static final int KEYS = 20_000;
    private static final String VALUE = "x".repeat(500);
    private static final String SUCCESS = "success";

    private final Map<String, Long> outcomes = new ConcurrentHashMap<>();
    private final AtomicInteger clients = new AtomicInteger();
    private volatile boolean isOver;

    @Test
    void noNodeRunsOutOfMemoryOrIsMarkedDown() throws IOException {
        try (Cluster cluster = new Cluster(
                "--set", "auto_bootstrap=false",
                "--set", "read_request_timeout=5s",
                "--set", "write_request_timeout=2s",
                "--set", "native_transport_timeout=12s",
                "--jvm", "-XX:TieredStopAtLevel=4",
                "--jvm", "-Xmx512m")) {
            List<Node> nodes = Stream.generate(cluster::add).limit(3).toList();
            nodes.get(0).cql().createKeyspace(KEYSPACE, 3);
            nodes.get(0).cql().execute("CREATE TABLE ks.t (k int PRIMARY KEY, v text) WITH memtable = 'pmem'");
            Cluster.awaitAgreement(nodes.toArray(Node[]::new));
            List<Integer> logStarts =
                    nodes.stream().map(node -> node.log().length()).toList();

            nodes.subList(0, 2).forEach(node -> flood(node.cql().session()));
            List<Long> usedMiB = slowDown(nodes.get(2), nodes.get(0));
            isOver = true;
            await().atMost(Duration.ofMinutes(1)).until(() -> clients.get() == 0);

            long hits = nodes.get(0).tableFigure(KEYSPACE, "t", "short_path_hits");
            long misses = nodes.get(0).tableFigure(KEYSPACE, "t", "short_path_misses");
            System.out.printf("%s; %d hits, %d misses; live Java heap in MiB: %s%n", outcomes, hits, misses, usedMiB);
            for (int i = 0; i < nodes.size(); i++) {
                assertThat(nodes.get(i).isRunning()).isTrue();
                assertThat(nodes.get(i).log().substring(logStarts.get(i))).doesNotContain("is now DOWN");
            }
            assertThat(outcomes.keySet())
                    .contains(SUCCESS)
                    .isSubsetOf(SUCCESS, "ReadTimeoutException", "WriteTimeoutException", "OverloadedException");
            assertThat(hits).isPositive();
        }
    }

    /** Returns samples of the live Java heap of {@code watched}. */
    private static List<Long> slowDown(Node slow, Node watched) throws IOException {
        List<Long> usedMiB = new ArrayList<>();
        long endNanos = System.nanoTime() + FLOOD.toNanos();
        try (Jmx jmx = new Jmx(watched)) {
            for (int cycle = 0; System.nanoTime() - endNanos < 0; cycle++) {
                slow.pauseDuring(() -> LockSupport.parkNanos(PAUSED.toNanos()));
                LockSupport.parkNanos(RUNNING.toNanos());
                if (cycle % 12 == 11) {
                    jmx.collectGarbage();
                    usedMiB.add(jmx.usedJavaHeapBytes() >> 20);
                }
            }
        }
        return usedMiB;
    }

    private void flood(CqlSession session) {
        PreparedStatement read = session.prepare("SELECT * FROM ks.t WHERE k = ?");
        PreparedStatement write = session.prepare("UPDATE ks.t SET v = ? WHERE k = ?");
        for (int client = 0; client < IN_FLIGHT_PER_NODE; client++) {
            clients.incrementAndGet();
            sendNext(session, read, write);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback records every outcome.
    private void sendNext(CqlSession session, PreparedStatement read, PreparedStatement write) {
        if (isOver) {
            clients.decrementAndGet();
            return;
        }
        int k = ThreadLocalRandom.current().nextInt(KEYS);
        BoundStatement next = ThreadLocalRandom.current().nextInt(4) == 0 ? read.bind(k) : write.bind(VALUE, k);
        session.executeAsync(next.setConsistencyLevel(QUORUM)).whenComplete((result, failure) -> {
            Stream<String> names = failure instanceof DriverException error
                    ? History.causesOf(error).map(cause -> cause.getClass().getSimpleName())
                    : Stream.of(failure == null ? SUCCESS : failure.toString());
            names.forEach(name -> outcomes.merge(name, 1L, Long::sum));
            sendNext(session, read, write);
        });
    }
}
