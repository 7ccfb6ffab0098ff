package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertAll;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Nodes on neighbouring loopback addresses. The first is the seed, and has the engine. */
final class Cluster implements AutoCloseable {
    /** What a preview of a repair says when there is nothing to stream. */
    static final String IN_SYNC = "Previewed data was in sync";

    private final List<Node> made = new ArrayList<>();
    private final List<String> options;

    Cluster(String... options) {
        this.options = List.of(options);
    }

    /** Returns once the node has joined. */
    Node add(String... nodeOptions) {
        return start(create(), nodeOptions);
    }

    /** A node that is yet to be {@linkplain #start started}. */
    Node create() {
        int host = Node.HOST + 100 + made.size();
        Node node = new Node(Medium.MEMORY, "127.0.0." + host);
        made.add(node);
        return node;
    }

    Node start(Node node, String... nodeOptions) {
        List<String> all = new ArrayList<>(List.of("--seed", made.get(0).address(), "--jvm", "-Xmx1g"));
        // Cassandra's waits allow for a large network.
        Stream.of(
                        "skip_wait_for_gossip_to_settle=0",
                        "batchlog.replay_timeout_in_ms=2000",
                        "broadcast_interval_ms=1000")
                .forEach(property -> all.addAll(List.of("--jvm", "-Dcassandra." + property)));
        all.addAll(options);
        all.addAll(List.of(nodeOptions));
        return node.start(all.toArray(String[]::new));
    }

    /** Waits until each of these sees the others as up, and all have one schema. */
    static void awaitAgreement(Node... nodes) {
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
