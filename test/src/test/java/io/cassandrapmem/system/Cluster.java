package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertAll;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Nodes on neighbouring loopback addresses. The first is the seed, and has the engine. Not thread-safe. */
public final class Cluster implements AutoCloseable {
    /** What {@code nodetool repair --preview} prints when there is nothing to stream. */
    static final String IN_SYNC = "Previewed data was in sync";

    private final List<Node> made = new ArrayList<>();
    private final List<String> options;

    Cluster(String... options) {
        this.options = List.of(options);
    }

    /** Creates and starts a node, and returns once the node has joined the ring. */
    Node add(String... nodeOptions) {
        return start(create(), nodeOptions);
    }

    /** Adds a node to a cluster that uses {@code GossipingPropertyFileSnitch}. */
    Node addIn(String dataCentre, String... nodeOptions) {
        Node node = create();
        try {
            Path place = Files.writeString(node.scratch().resolve("rackdc"), "dc=" + dataCentre + "\nrack=rack1\n");
            return start(
                    node,
                    Stream.concat(
                                    Stream.of("--jvm", "-Dcassandra-rackdc.properties=" + place.toUri()),
                                    Stream.of(nodeOptions))
                            .toArray(String[]::new));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Creates a node, which the caller must then {@linkplain #start start}. */
    Node create() {
        int host = Node.HOST + 100 + made.size();
        Node node = new Node(Medium.MEMORY, "127.0.0." + host);
        made.add(node);
        return node;
    }

    Node start(Node node, String... nodeOptions) {
        List<String> all = new ArrayList<>(List.of("--seed", made.get(0).address(), "--jvm", "-Xmx1g"));
        // Shortens Cassandra's default delays, which are meant for a large network.
        Stream.of(
                        "skip_wait_for_gossip_to_settle=0",
                        "batchlog.replay_timeout_in_ms=2000",
                        "broadcast_interval_ms=1000")
                .forEach(property -> all.addAll(List.of("--jvm", "-Dcassandra." + property)));
        all.addAll(options);
        all.addAll(List.of(nodeOptions));
        return node.start(all.toArray(String[]::new));
    }

    /** Waits until each given node sees the others as up, and all have the same schema version. */
    public static void awaitAgreement(Node... nodes) {
        await().atMost(Duration.ofMinutes(2))
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(300))
                .untilAsserted(() -> {
                    assertThat(Stream.of(nodes)
                                    .map(node -> node.cql()
                                            .execute("SELECT schema_version FROM system.local")
                                            .one()
                                            .getUuid(0))
                                    .distinct())
                            .hasSize(1);
                    for (Node node : nodes) {
                        assertThat(node.nodetool("status").lines().filter(line -> line.startsWith("UN ")))
                                .hasSize(nodes.length);
                    }
                });
    }

    @Override
    public void close() {
        assertAll(made.stream().map(node -> node::close));
    }
}
