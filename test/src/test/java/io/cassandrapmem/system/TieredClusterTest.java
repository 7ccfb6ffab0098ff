package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static io.cassandrapmem.system.Tiers.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import io.cassandrapmem.system.differential.ReplicatedTwins;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Tables with a disk copy through repair, bootstrap and cleanup. The tests need three nodes, and so run as a soak. */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class TieredClusterTest {
    private static final IntUnaryOperator SMALL = k -> 100;
    private static final int ROWS = 3000;
    private static final long SEED = Long.getLong("seed", System.currentTimeMillis());

    @AutoClose
    private final Cluster cluster =
            new Cluster(Tiers.options("--set", "hinted_handoff_enabled=false", "--set", "num_tokens=1"));

    @Test
    void repairsAndStreamsReachTheHotCopiesAndLeaveThemWarm() {
        Node first = cluster.add("--set", "initial_token=-6000000000000000000");
        Node second = cluster.add("--set", "initial_token=0");
        first.cql().createKeyspace(KEYSPACE, 2);
        first.cql().createKeyspace("twins", 2);
        Blobs table = new Blobs(first, "blobs", "memtable = 'pmem'");
        ReplicatedTwins twins = new ReplicatedTwins(List.of(first.cql(), second.cql()), "twins", SEED);
        Cluster.awaitAgreement(first, second);
        Tiers ofFirst = new Tiers(first, KEYSPACE);
        Tiers ofSecond = new Tiers(second, KEYSPACE);
        Stream.of(ofFirst, ofSecond).forEach(tiers -> tiers.awaitState(table.name, "whole"));
        table.put(0, ROWS, SMALL, 0);
        twins.run(60, ConsistencyLevel.ALL);
        first.nodetool("repair", KEYSPACE);

        ofSecond.kill();
        table.delete(0, 10);
        table.put(ROWS, ROWS + 10, SMALL, 0);
        second.start();
        Cluster.awaitAgreement(first, second);
        first.nodetool("repair", KEYSPACE);

        Blobs onSecond = table.on(second);
        assertThat(onSecond.countByKey(0, ROWS + 10)).isEqualTo(ROWS);
        onSecond.assertHolds(10, ROWS + 10, SMALL);
        assertThat(first.nodetool("repair", "--validate", KEYSPACE)).contains("Repaired data is in sync");
        assertThat(onSecond.figure("hot_abandons")).isZero();
        assertThat(onSecond.figure("hot_fills"))
                .as("fills after the repair of 20 keys")
                .isLessThan(200);
        ofSecond.verify(table.name);

        Node third = cluster.add("--set", "initial_token=6000000000000000000");
        Cluster.awaitAgreement(first, second, third);
        List<Node> nodes = List.of(first, second, third);
        twins.run(20, ConsistencyLevel.ALL);
        nodes.forEach(node -> node.nodetool("flush"));
        nodes.forEach(node -> node.nodetool("cleanup"));
        twins.run(20, ConsistencyLevel.ALL);
        for (Node node : nodes) {
            new Tiers(node, KEYSPACE).awaitState(table.name, "whole");
            assertThat(table.on(node).figure("partitions")).isLessThan(ROWS * 3 / 4);
            new Tiers(node, KEYSPACE).verify(table.name);
            new Tiers(node, "twins").verify(twins.subjects().toArray(String[]::new));
        }
        assertThat(table.figure("hot_abandons")).isZero();
        table.assertHolds(10, ROWS + 10, SMALL);
    }

    @Test
    void aWholeSSTableIsStreamedAndRowsOfALostRangeStayGoneWhenItIsRegained() {
        Node first = cluster.add("--set", "initial_token=0");
        Node second = cluster.add("--set", "initial_token=9000000000000000000");
        first.cql().createKeyspace(KEYSPACE, 1);
        Blobs table = new Blobs(first, "blobs", "memtable = 'pmem' AND gc_grace_seconds = 0");
        Cluster.awaitAgreement(first, second);
        Tiers ofFirst = new Tiers(first, KEYSPACE);
        Tiers ofSecond = new Tiers(second, KEYSPACE);
        ofFirst.awaitState(table.name, "whole");
        table.put(0, ROWS, SMALL, 0);

        first.nodetool("move", "--", "-6000000000000000000");
        first.nodetool("cleanup", KEYSPACE);
        table.delete(0, ROWS / 2);
        ofSecond.flush(table.name);
        eventually(() -> {
            ofSecond.compact(table.name);
            assertThat(table.on(second).figure("partitions")).isLessThan(ROWS / 2);
        });
        first.cql()
                .execute(
                        "ALTER KEYSPACE system_distributed WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
        second.nodetool("decommission", "--force");

        assertThat(ofFirst.jmx()
                        .count("type=Streaming,scope=/" + second.address() + ".7000,name=EntireSSTablesStreamedIn"))
                .isPositive();
        assertThat(table.countByKey(0, ROWS)).isEqualTo(ROWS / 2);
        ofFirst.awaitState(table.name, "whole");
        table.assertHolds(ROWS / 2, ROWS, SMALL);
        ofFirst.verify(table.name);
        assertThat(table.figure("hot_abandons")).isZero();
    }

    @Test
    void hotPartitionsTakeTheReplicatedShortPath() {
        List<Node> nodes = Stream.of(-6, 0, 6)
                .map(token -> cluster.add(
                        "--set",
                        "initial_token=" + token * 1_000_000_000_000_000_000L,
                        "--set",
                        "auto_bootstrap=false",
                        "--jvm",
                        Node.PATIENT_WRITES))
                .toList();
        Node first = nodes.get(0);
        first.cql().createKeyspace(KEYSPACE, 3);
        Blobs table = new Blobs(first, "blobs", "memtable = 'pmem' AND speculative_retry = 'NONE'");
        Cluster.awaitAgreement(nodes.toArray(Node[]::new));
        nodes.forEach(node -> new Tiers(node, KEYSPACE).awaitState(table.name, "whole"));
        table.put(0, ROWS, SMALL, 0);
        nodes.forEach(node -> new Tiers(node, KEYSPACE).flush(table.name));
        LongSupplier replicaHits = () -> nodes.stream()
                .mapToLong(node -> table.on(node).figure("short_path_replica_hits"))
                .sum();
        assertThat(replicaHits.getAsLong()).isGreaterThan(ROWS * 19L / 10);
        long coordinated = table.figure("short_path_hits");
        long replicated = replicaHits.getAsLong();

        for (String columns : List.of("v", "blobAsInt(intAsBlob(k))")) {
            PreparedStatement select =
                    first.cql().session().prepare("SELECT " + columns + " FROM " + table + " WHERE k = ?");
            for (int k = 0; k < 100; k++) {
                assertThat(first.cql()
                                .session()
                                .execute(select.bind(k).setConsistencyLevel(ConsistencyLevel.ALL))
                                .all())
                        .hasSize(1);
            }
        }

        assertThat(table.figure("short_path_hits") - coordinated).isEqualTo(200);
        eventually(() -> assertThat(replicaHits.getAsLong() - replicated).isEqualTo(400));
        assertThat(table.figure("short_path_mismatches")).isZero();
    }
}
