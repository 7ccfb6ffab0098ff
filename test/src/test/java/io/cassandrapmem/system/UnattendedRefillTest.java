package io.cassandrapmem.system;

import static com.datastax.oss.driver.api.core.ConsistencyLevel.ONE;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.QUORUM;
import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.DriverException;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.servererrors.ReadTimeoutException;
import com.datastax.oss.driver.api.core.servererrors.WriteTimeoutException;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Tests nodes that lose their heaps and come back by themselves, or by {@code pmemtool refill}. */
class UnattendedRefillTest {
    private static final IntUnaryOperator ROW = k -> 1000;
    private static final int ROWS = 300;
    private static final String[] TIMEOUTS = {"--set", "read_request_timeout=5s", "--set", "write_request_timeout=5s"};

    @Test
    void aNodeRefillsItselfOnlyFromLiveReplicasAndAnswersNoReadMeanwhile() throws IOException {
        try (Cluster cluster = new Cluster(TIMEOUTS)) {
            // This replica never notices that the other node is gone, as a replica may not during a quick restart.
            Node replica = cluster.add("--set", "phi_convict_threshold=16", "--set", "dynamic_snitch=false");
            Node node = cluster.add();
            replica.cql().createKeyspace(KEYSPACE, 2);
            Blobs table = new Blobs(replica, "t", "memtable = 'pmem'");
            Cluster.awaitAgreement(replica, node);
            table.put(0, ROWS, ROW, 0);
            await().atMost(Duration.ofMinutes(1)).until(() -> node.tableFigure(KEYSPACE, "t", "partitions") == ROWS);
            awaitRecordOfReplicas(node, true);

            loseHeap(node);
            assertThat(node.refusedStart()).contains("is missing");
            assertThat(node.refusedStart(
                            "--pmem", "when_lost=refill", "--jvm", "-Dcassandrapmem.serve_incomplete=true"))
                    .contains("would serve without the rows");
            whileEveryReadIsRight(replica, () -> node.tryPmemtool("refill").orFail());
            assertWhole(node);

            loseHeap(node);
            replica.stop();
            CompletableFuture<Script> interrupted = startWaitingFor(replica, node);
            node.stop();
            assertThat(interrupted.join().succeeded()).isFalse();
            CompletableFuture<Script> start = startWaitingFor(replica, node);
            assertThat(start).isNotDone();
            replica.start();
            start.join().orFail();
            assertWhole(node);

            node.cql().createKeyspace("alone", 1);
            new Blobs(node, "alone", "t", "memtable = 'pmem'");
            awaitRecordOfReplicas(node, false);
            loseHeap(node);
            assertThat(node.refusedStart()).contains("is missing", "does not refill the heap by itself");
            node.tryPmemtool("reset").orFail();
            assertThat(node.tryPmemtool("refill").output()).contains("alone.t has no other replica");
            try (Jmx jmx = new Jmx(node)) {
                assertThat(jmx.servesClients()).isFalse();
                assertThat(jmx.heap("pmem"))
                        .containsEntry("awaits_refill", true)
                        .containsEntry("repairs_due", 1);
            }
        }
    }

    /** Returns the start, which ends once the node serves. A start needs a live seed, so the node is its own seed. */
    private static CompletableFuture<Script> startWaitingFor(Node replica, Node node) {
        CompletableFuture<Script> start = CompletableFuture.supplyAsync(
                () -> node.tryStart("--pmem", "when_lost=refill", "--seed", node.address()));
        await().atMost(Duration.ofMinutes(1))
                .until(() -> node.tryPmemtool("status").output().contains("it waits for " + replica.address()));
        return start;
    }

    /** Reads at ONE, so that a single answer of the empty node would show. */
    private static void whileEveryReadIsRight(Node coordinator, Runnable work) {
        AtomicBoolean isDone = new AtomicBoolean();
        CompletableFuture<Void> reads = CompletableFuture.runAsync(() -> {
            for (int k = 0; !isDone.get(); k = (k + 1) % ROWS) {
                try {
                    assertThat(coordinator
                                    .cql()
                                    .session()
                                    .execute(SimpleStatement.newInstance("SELECT k FROM ks.t WHERE k = ?", k)
                                            .setConsistencyLevel(ONE)))
                            .hasSize(1);
                } catch (DriverException unanswered) {
                    assertThat(unanswered).isInstanceOf(ReadTimeoutException.class);
                }
            }
        });
        try {
            work.run();
        } finally {
            isDone.set(true);
        }
        reads.join();
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void oneOfThreeNodesUnderLoadLosesItsHeapAndIsWholeAgainWithNoCommand() {
        try (Cluster cluster = new Cluster(TIMEOUTS)) {
            Node first = cluster.add();
            Node second = cluster.add();
            Node third = cluster.add("--pmem", "when_lost=refill");
            first.cql().createKeyspace(KEYSPACE, 3);
            History history = new History(first, KEYSPACE, QUORUM);
            Blobs table = new Blobs(first, "t", "memtable = 'pmem'");
            Cluster.awaitAgreement(first, second, third);
            table.put(0, ROWS, ROW, 0);
            awaitRecordOfReplicas(third, true);

            assertThat(history.during(List.of(first, second), () -> {
                        history.awaitSuccesses(2000);
                        loseHeap(third);
                        third.start();
                        history.awaitSuccesses(2000);
                    }))
                    .isSubsetOf(ReadTimeoutException.class, WriteTimeoutException.class);

            assertWhole(third);
            Cluster.awaitAgreement(first, second, third);
            history.assertHeldBy(third, QUORUM);
            await().atMost(Duration.ofMinutes(2))
                    .until(() -> third.nodetool("repair", "--preview", "--full", KEYSPACE)
                            .contains(Cluster.IN_SYNC));
        }
    }

    private static void awaitRecordOfReplicas(Node node, boolean exists) {
        await().until(() -> Files.exists(node.data().resolve("pmem-heaps/pmem.replicated")) == exists);
    }

    private static void loseHeap(Node node) {
        node.kill();
        Folders.delete(node.heap());
    }

    private static void assertWhole(Node node) {
        node.awaitAbsorbed(KEYSPACE, "t");
        assertThat(node.tableFigure(KEYSPACE, "t", "partitions")).isEqualTo(ROWS);
    }
}
