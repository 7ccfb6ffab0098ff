package io.cassandrapmem.system;

import static com.datastax.oss.driver.api.core.ConsistencyLevel.ALL;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.LOCAL_QUORUM;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.ONE;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.QUORUM;
import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.NoNodeAvailableException;
import com.datastax.oss.driver.api.core.NodeUnavailableException;
import com.datastax.oss.driver.api.core.connection.ClosedConnectionException;
import com.datastax.oss.driver.api.core.servererrors.OverloadedException;
import com.datastax.oss.driver.api.core.servererrors.ReadTimeoutException;
import com.datastax.oss.driver.api.core.servererrors.UnavailableException;
import com.datastax.oss.driver.api.core.servererrors.WriteTimeoutException;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Checks a {@link History} while replicas fail. Every node has the engine. The tests take minutes each. */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class QuorumFaultsTest {
    private static final int STEPS = 3000;
    private static final String[] OPTIONS = Stream.of(
                    "endpoint_snitch=GossipingPropertyFileSnitch",
                    "num_tokens=2",
                    "read_request_timeout=5s",
                    "write_request_timeout=2s")
            .flatMap(setting -> Stream.of("--set", setting))
            .toArray(String[]::new);

    /** What stock Cassandra answers while too few replicas respond. */
    private static final Set<Class<?>> WITHOUT_QUORUM =
            Set.of(ReadTimeoutException.class, WriteTimeoutException.class, UnavailableException.class);
    /** What a client meets when its coordinator stops serving. */
    private static final Set<Class<?>> WITHOUT_COORDINATOR = Set.of(
            OverloadedException.class,
            ClosedConnectionException.class,
            NoNodeAvailableException.class,
            NodeUnavailableException.class);

    @Test
    void nothingAcknowledgedIsLostOrAppliedTwiceAndNoReadGoesBackInTime() {
        try (Cluster cluster = new Cluster(OPTIONS)) {
            List<Node> nodes = add(cluster, "datacenter1", 3);
            Node first = nodes.get(0);
            first.cql().createKeyspace(KEYSPACE, 3);
            History history = new History(first, KEYSPACE, QUORUM);
            awaitAgreement(nodes);
            assertThat(history.during(nodes, () -> history.awaitSuccesses(STEPS)))
                    .isEmpty();

            List<BiConsumer<Node, Runnable>> faults =
                    List.of(Node::pauseDuring, MessageFault.DROP_REQUESTS::during, QuorumFaultsTest::killDuring);
            for (BiConsumer<Node, Runnable> fault : faults) {
                survive(history, nodes, fault);
            }
            Runnable steps = () -> history.awaitSuccesses(STEPS / 3);
            assertThat(history.during(nodes, () -> Node.allDuring(nodes, MessageFault.DROP_SOME::during, steps)))
                    .isSubsetOf(WITHOUT_QUORUM);

            killAndDrainCoordinators(history, nodes);
            bootstrapAndDecommission(history, nodes, cluster);
            history.assertHeldBy(first, ALL);
            assertMostlyOnTheShortPath(first);
        }
    }

    /** Gives the fault to one replica, and then to two. */
    private static void survive(History history, List<Node> nodes, BiConsumer<Node, Runnable> fault) {
        Runnable steps = () -> history.awaitSuccesses(STEPS);
        // A request that has been sent to the faulty replica may time out, if its table does not speculate in time.
        assertThat(history.during(nodes.subList(0, 2), () -> fault.accept(nodes.get(2), steps)))
                .isSubsetOf(WITHOUT_QUORUM);
        awaitAgreement(nodes);
        assertThat(history.during(nodes.subList(0, 1), () -> {
                    Node.allDuring(nodes.subList(1, 3), fault, () -> history.awaitErrors(2));
                    steps.run();
                }))
                .isSubsetOf(WITHOUT_QUORUM);
        awaitAgreement(nodes);
        nodes.forEach(node -> history.assertHeldBy(node, QUORUM));
    }

    private static void killAndDrainCoordinators(History history, List<Node> nodes) {
        Node last = nodes.get(2);
        List<Runnable> stops = List.of(
                () -> last.nodetool("disablebinary"),
                () -> last.nodetool("drain"),
                () -> ProcessHandle.of(last.pid()).orElseThrow().destroyForcibly());
        for (Runnable stop : stops) {
            Set<Class<?>> errors = history.during(nodes, () -> {
                history.awaitSuccesses(STEPS / 3);
                stop.run();
                history.awaitSuccesses(STEPS / 3);
            });
            assertThat(errors).allMatch(QuorumFaultsTest::isExpectedWhileACoordinatorStops);
            last.cql().disconnect();
            if (last.isRunning()) {
                last.kill();
            }
            last.start();
            awaitAgreement(nodes);
            nodes.forEach(node -> history.assertHeldBy(node, QUORUM));
        }
    }

    /** With four nodes, the ring has pending replicas, and then coordinators that are no replicas. */
    private static void bootstrapAndDecommission(History history, List<Node> nodes, Cluster cluster) {
        Node[] fourth = {null};
        assertThat(history.during(nodes, () -> fourth[0] = cluster.addIn("datacenter1")))
                .isSubsetOf(WITHOUT_QUORUM);
        List<Node> all = Stream.concat(nodes.stream(), Stream.of(fourth)).toList();
        awaitAgreement(all);
        Set<Class<?>> errors = history.during(all, () -> {
            history.awaitSuccesses(STEPS);
            fourth[0].nodetool("decommission", "--force");
            history.awaitSuccesses(STEPS);
        });
        assertThat(errors).allMatch(QuorumFaultsTest::isExpectedWhileACoordinatorStops);
    }

    @Test
    void aLocalQuorumNeitherNeedsNorCountsTheOtherDataCentre() {
        try (Cluster cluster = new Cluster(OPTIONS)) {
            List<Node> near = add(cluster, "datacenter1", 3);
            List<Node> far = add(cluster, "remote", 2);
            List<Node> all = Stream.concat(near.stream(), far.stream()).toList();
            Node first = near.get(0);
            first.cql()
                    .execute("CREATE KEYSPACE ks WITH replication = "
                            + "{'class': 'NetworkTopologyStrategy', 'datacenter1': 3, 'remote': 2}");
            History history = new History(first, KEYSPACE, LOCAL_QUORUM);
            awaitAgreement(all);
            Runnable steps = () -> history.awaitSuccesses(STEPS);
            assertThat(history.during(near, steps)).isEmpty();

            assertThat(history.during(near, () -> Node.allDuring(far, Node::pauseDuring, steps)))
                    .isEmpty();
            awaitAgreement(all);
            assertThat(history.during(near.subList(0, 2), () -> killDuring(near.get(2), steps)))
                    .isSubsetOf(WITHOUT_QUORUM);
            awaitAgreement(all);
            assertThat(history.during(
                            near.subList(0, 1),
                            () -> Node.allDuring(
                                    near.subList(1, 3),
                                    MessageFault.DROP_REQUESTS::during,
                                    () -> history.awaitErrors(2))))
                    .containsExactlyInAnyOrder(ReadTimeoutException.class, WriteTimeoutException.class);
            assertThat(history.during(near, steps)).isSubsetOf(WITHOUT_QUORUM);

            near.forEach(node -> history.assertHeldBy(node, LOCAL_QUORUM));
            // Forwarded writes and hints bring each remote replica up to date, without any read repair.
            for (Node node : far) {
                await().atMost(Duration.ofMinutes(3)).untilAsserted(() -> history.assertHeldBy(node, ONE));
                assertThat(node.tableFigure(KEYSPACE, "registers", "short_path_replica_hits"))
                        .isPositive();
            }
            assertMostlyOnTheShortPath(first);
        }
    }

    /** The driver reports the socket's own exception if it writes a request just as the connection closes. */
    private static boolean isExpectedWhileACoordinatorStops(Class<?> error) {
        return WITHOUT_COORDINATOR.contains(error)
                || WITHOUT_QUORUM.contains(error)
                || IOException.class.isAssignableFrom(error);
    }

    private static void assertMostlyOnTheShortPath(Node node) {
        for (String table : List.of("registers", "logs")) {
            long hits = node.tableFigure(KEYSPACE, table, "short_path_hits");
            long misses = node.tableFigure(KEYSPACE, table, "short_path_misses");
            System.out.printf("%s: %d requests on the short path, %d on the ordinary path%n", table, hits, misses);
            assertThat(hits).isGreaterThan(misses);
        }
    }

    private static void killDuring(Node node, Runnable work) {
        node.kill();
        work.run();
        node.start();
    }

    private static List<Node> add(Cluster cluster, String dataCentre, int count) {
        return Stream.generate(() -> cluster.addIn(dataCentre, "--set", "auto_bootstrap=false"))
                .limit(count)
                .toList();
    }

    private static void awaitAgreement(List<Node> nodes) {
        Cluster.awaitAgreement(nodes.toArray(Node[]::new));
    }
}
