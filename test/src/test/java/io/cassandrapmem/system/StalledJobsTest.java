package io.cassandrapmem.system;

import static io.cassandrapmem.system.FaultPoints.eventually;
import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Tests that a job which stalls or fails halfway does not stop other work from finishing. Both nodes are replicas of
 * all rows, and faults are injected into one node.
 */
class StalledJobsTest {
    private static final IntUnaryOperator ROW = k -> 100_000;
    private static final String ELSEWHERE = "unwatched";

    @AutoClose
    private static final Cluster CLUSTER = new Cluster("--set", "hinted_handoff_enabled=false");

    private static Node node;
    private static Node peer;
    private static FileFaults faults;

    @AutoClose
    private static Jmx jmx;

    @BeforeAll
    static void start() {
        node = CLUSTER.create();
        faults = new FileFaults(node, node.data().resolve(KEYSPACE));
        CLUSTER.start(node, faults.options());
        peer = CLUSTER.add("--set", "auto_bootstrap=false");
        node.cql().createKeyspace(KEYSPACE, 2);
        node.cql().createKeyspace(ELSEWHERE, 2);
        jmx = new Jmx(node);
    }

    @AfterEach
    void liftFaults() {
        faults.lift();
    }

    @Test
    void anAbsorbWhoseTableIsPausedGivesWayToOtherTables() {
        Blobs paused = blobs(KEYSPACE, "paused");
        Blobs other = blobs(ELSEWHERE, "other");
        paused.put(0, 60, ROW, 0);
        other.put(0, 5, ROW, 0);
        jmx.control("spill", paused.toString());
        jmx.control("spill", other.toString());
        node.nodetool("setcompactionthroughput", "1");
        CompletableFuture<?> absorb = inThread(() -> jmx.control("absorb", paused.toString()));
        await().atMost(Duration.ofMinutes(1)).until(() -> node.isBusyWith(paused.name, "compaction"));

        CompletableFuture<?> snapshot = stalled(() -> jmx.snapshot("stalled", paused));
        CompletableFuture<?> otherAbsorb = inThread(() -> jmx.control("absorb", other.toString()));
        eventually(() -> assertThat(otherAbsorb).isCompleted());

        assertThat(absorb).isNotDone();
        node.nodetool("setcompactionthroughput", "0");
        faults.lift();
        snapshot.join();
        absorb.join();
        paused.assertHolds(0, 60, ROW);
    }

    @Test
    void aStreamBesideAStalledSpillHasTheRowsAndTombstonesOfBothGenerations() {
        Blobs table = blobs(KEYSPACE, "streamed");
        peer.nodetool("snapshot", "--tag", "empty", "--table", table.name, KEYSPACE);
        table.put(0, 20, ROW, 0);
        CompletableFuture<?> spill = stalled(() -> jmx.control("spill", table.toString()));
        table.put(20, 30, ROW, 0);
        table.delete(0, 10);
        eventually(() ->
                assertThat(peer.tableFigure(KEYSPACE, table.name, "partitions")).isEqualTo(30));
        peer.tryPmemtool("restore", KEYSPACE, table.name, "empty").orFail();

        peer.nodetool("rebuild", "--keyspace", KEYSPACE);

        assertThat(spill).isNotDone();
        peer.awaitAbsorbed(KEYSPACE, table.name);
        assertThat(peer.tableFigure(KEYSPACE, table.name, "partitions")).isEqualTo(30);
        assertThat(node.nodetool("repair", "--preview", "--full", KEYSPACE, table.name))
                .contains(Cluster.IN_SYNC);
        faults.lift();
        spill.join();
        table.assertHolds(10, 30, ROW);
    }

    @Test
    void aRepairThatCanNeitherSendNorReceiveLetsGoOfTheRowsThatItWasToSend() {
        Blobs table = blobs(KEYSPACE, "repaired");
        table.put(0, 20, ROW, 0);
        eventually(() ->
                assertThat(peer.tableFigure(KEYSPACE, table.name, "partitions")).isEqualTo(20));
        peer.nodetool("snapshot", "--tag", "older", "--table", table.name, KEYSPACE);
        table.put(0, 20, ROW, 0);
        peer.tryPmemtool("restore", KEYSPACE, table.name, "older").orFail();

        faults.arm(FileFaults.Kind.NO_SPACE, 0, true);
        assertThatThrownBy(() -> node.nodetool("repair", "--full", KEYSPACE, table.name))
                .hasMessageContaining("Repair job has failed");
        faults.lift();

        long usedBytes = node.heapFigure("pmem", "used_bytes");
        node.spill(KEYSPACE, table.name);
        eventually(() ->
                assertThat(node.heapFigure("pmem", "used_bytes")).isLessThan(usedBytes - 19L * ROW.applyAsInt(0)));
        // A leaked stream would now hold references to the spill's SSTables, so the absorb could not delete their
        // files.
        jmx.control("absorb", table.toString());
        eventually(() -> assertThat(node.sstables(KEYSPACE, table.name)).isEmpty());
    }

    private static Blobs blobs(String keyspace, String name) {
        Blobs table = new Blobs(node, keyspace, name, "memtable = 'pmem'");
        Cluster.awaitAgreement(node, peer);
        return table;
    }

    /** Starts a job, and returns once the job's first file write is blocked. Other file writes are not blocked. */
    private static CompletableFuture<?> stalled(Runnable job) {
        faults.arm(FileFaults.Kind.STALL, 0, false);
        CompletableFuture<?> running = inThread(job);
        await().atMost(Duration.ofMinutes(1)).until(faults::hasHit);
        return running;
    }

    private static CompletableFuture<?> inThread(Runnable work) {
        return CompletableFuture.runAsync(work, task -> new Thread(task).start());
    }
}
