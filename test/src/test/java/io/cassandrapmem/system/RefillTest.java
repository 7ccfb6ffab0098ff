package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Tests how a node that has lost its heap is refilled from a replica. Only a soak runs these long tests. */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class RefillTest {
    private static final IntUnaryOperator ROW = k -> 10_000;
    private static final int ROWS = 1000;

    @Test
    void itJoinsOnlyOnceEveryKeyspaceIsRepairedAndItsRowsComeInPieces() throws IOException {
        try (Cluster cluster = new Cluster()) {
            Node replica = cluster.create();
            try (SmallDisks disks = new SmallDisks(replica)) {
                disks.mount(replica.directory().resolve("data"), 64);
                // The replica has too little free disk space to export all its rows at once.
                cluster.start(replica, "--set", "min_free_space_per_drive=46MiB");
                refill(replica, cluster.add());
            }
        }
    }

    @Test
    void aNodeWithAFullDiskStaysOutOfServiceAndRefillsItselfOnceTheDiskIsFreed() throws IOException {
        IntUnaryOperator rows = k -> k == 0 ? 10_000_000 : 10_000;
        try (Cluster cluster = new Cluster("--set", "min_free_space_per_drive=5MiB")) {
            Node replica = cluster.add();
            Node node = cluster.create();
            try (SmallDisks disks = new SmallDisks(node)) {
                Path disk = disks.mount(node.directory().resolve("data"), 200);
                cluster.start(node, "--pmem", "when_lost=refill", "--set", "disk_failure_policy=stop");
                replica.cql().createKeyspace("ks", 2);
                Blobs table = new Blobs(replica, "t", "memtable = 'pmem'");
                Cluster.awaitAgreement(replica, node);
                table.put(0, ROWS, rows, 0);
                await().until(() ->
                        disk.resolve("pmem-heaps/pmem.replicated").toFile().exists());
                node.stop();
                Folders.delete(node.heap());

                CompletableFuture<Script> start;
                // The disk has room for the system tables, but not for the streamed rows.
                try (Closeable full = SmallDisks.fill(disk, 8 << 20)) {
                    start = CompletableFuture.supplyAsync(node::tryStart);
                    await().atMost(Duration.ofMinutes(2))
                            .until(() -> node.tryPmemtool("status").output().contains("The repair of ks.t failed"));
                    assertThat(start).isNotDone();
                }

                start.join().orFail();
                node.awaitAbsorbed("ks", "t");
                replica.stop();
                table.on(node).assertHolds(0, ROWS, rows);
            }
        }
    }

    @Test
    void aRepairWithinOneDataCentreDoesNotCount() {
        try (Cluster cluster = new Cluster("--set", "endpoint_snitch=GossipingPropertyFileSnitch")) {
            Node near = cluster.addIn("datacenter1");
            Node node = cluster.addIn("datacenter1");
            cluster.addIn("remote");
            near.cql().createKeyspace("ks", 3);
            Blobs table = new Blobs(near, "t", "memtable = 'pmem'");
            // Cassandra drops a write that reaches a replica while the replica creates the table.
            await().atMost(Duration.ofMinutes(1))
                    .ignoreExceptions()
                    .until(() -> node.tableFigure("ks", "t", "partitions") == 0);
            table.put(0, 10, ROW, 0);
            await().atMost(Duration.ofMinutes(1)).until(() -> node.tableFigure("ks", "t", "partitions") == 10);
            node.stop();
            node.tryPmemtool("reset").orFail();
            node.start("--jvm", "-Dcassandra.join_ring=false", "--jvm", "-Dcassandra.start_native_transport=false");

            await().atMost(Duration.ofMinutes(1))
                    .until(() -> node.tryNodetool("repair", "--full", "--in-local-dc", "ks")
                            .succeeded());
            assertThat(node.tryPmemtool("join").output()).contains("ks.t would lack rows");

            await().atMost(Duration.ofMinutes(1))
                    .until(() -> node.tryNodetool("repair", "--full", "ks").succeeded());
            node.tryPmemtool("join").orFail();
        }
    }

    private static void refill(Node replica, Node node) {
        replica.cql().createKeyspace("first", 2);
        replica.cql().createKeyspace("second", 2);
        Blobs large = new Blobs(replica, "first", "t", "memtable = 'pmem'");
        Blobs small = new Blobs(replica, "second", "t", "memtable = 'pmem'");
        Cluster.awaitAgreement(replica, node);
        large.put(0, ROWS, ROW, 0);
        small.put(0, 10, ROW, 0);
        await().atMost(Duration.ofMinutes(1)).until(() -> node.tableFigure("second", "t", "partitions") == 10);
        node.stop();
        Folders.delete(node.heap());

        assertThat(node.tryPmemtool("reset").orFail()).contains("repair --full first\n", "repair --full second\n");
        node.start("--jvm", "-Dcassandra.join_ring=false", "--jvm", "-Dcassandra.start_native_transport=false");
        await().atMost(Duration.ofMinutes(1))
                .pollDelay(Duration.ZERO)
                .until(() -> node.tryNodetool("repair", "--full", "first").succeeded());
        node.nodetool("repair", "--full", "--partitioner-range", "second");

        Script early = node.tryPmemtool("join");
        assertThat(early.succeeded()).as(early.output()).isFalse();
        assertThat(early.output()).contains("second.t would lack rows").doesNotContain("first.t");
        assertThat(node.tryPmemtool("status").orFail()).contains("RESET: run `nodetool repair --full` for second.t,");

        node.nodetool("repair", "--full", "second");
        node.tryPmemtool("join").orFail();
        node.awaitAbsorbed("first", "t");
        assertThat(node.tableFigure("first", "t", "partitions")).isEqualTo(ROWS);
        assertThat(Folders.filesUnder(replica.folder("first", "t")))
                .noneMatch(file -> file.toString().endsWith(".db"));
    }
}
