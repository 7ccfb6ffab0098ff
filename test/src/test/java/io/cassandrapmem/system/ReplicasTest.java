package io.cassandrapmem.system;

import static com.datastax.oss.driver.api.core.ConsistencyLevel.ALL;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.LOCAL_ONE;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.LOCAL_QUORUM;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.ONE;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.QUORUM;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.THREE;
import static com.datastax.oss.driver.api.core.ConsistencyLevel.TWO;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.DriverException;
import com.datastax.oss.driver.api.core.cql.AsyncResultSet;
import com.datastax.oss.driver.api.core.cql.BoundStatement;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import com.datastax.oss.driver.api.core.servererrors.ReadTimeoutException;
import com.datastax.oss.driver.api.core.servererrors.ServerError;
import com.datastax.oss.driver.api.core.servererrors.WriteFailureException;
import com.datastax.oss.driver.api.core.servererrors.WriteTimeoutException;
import io.cassandrapmem.system.differential.ReplicatedTwins;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Tests the short path between nodes, in a cluster with one stock node. Each node is a replica of keyspace
 * {@code everywhere}. A soak has two nodes with the engine, and any other run has one.
 */
class ReplicasTest {
    private static final boolean SOAK = Boolean.getBoolean("soak");
    private static final long SEED = Long.getLong("seed", SOAK ? System.currentTimeMillis() : 1);
    private static final String EVERYWHERE = "everywhere";
    /** Each row has one replica fewer than there are nodes, so a coordinator is often no replica. */
    private static final String PARTLY = "partly";

    private static final String READ = "SELECT * FROM %s WHERE k = ?";
    private static final String WRITE = "UPDATE %s SET v = ? WHERE k = ? AND c = 0";
    private static final String HITS = "short_path_hits";
    private static final String MISMATCHES = "short_path_mismatches";

    /** With these snitch settings, a read at ONE always returns the coordinator's own copy. */
    @AutoClose
    private static final Cluster CLUSTER = new Cluster(Stream.of(
                    "endpoint_snitch=GossipingPropertyFileSnitch",
                    "dynamic_snitch=false",
                    "num_tokens=1",
                    "auto_bootstrap=false",
                    "phi_convict_threshold=16")
            .flatMap(setting -> Stream.of("--set", setting))
            .toArray(String[]::new));

    private static final List<Node> NODES = new ArrayList<>();
    private static Node engine;
    private static Node stock;

    @AutoClose
    private static Jmx engineJmx;

    @BeforeAll
    static void start() {
        engine = CLUSTER.addIn(
                "datacenter1", "--set", "initial_token=-6000000000000000000", "--jvm", Node.PATIENT_WRITES);
        stock = CLUSTER.addIn("datacenter1", "--stock", "--set", "initial_token=3000000000000000000");
        NODES.addAll(List.of(engine, stock));
        if (SOAK) {
            NODES.add(CLUSTER.addIn("datacenter1", "--set", "initial_token=-1000000000000000000"));
        }
        engineJmx = new Jmx(engine);
        engine.cql().createKeyspace(EVERYWHERE, NODES.size());
        engine.cql().createKeyspace(PARTLY, NODES.size() - 1);
        Map.of(
                        "everywhere.levels", "memtable = 'pmem'",
                        "partly.levels", "memtable = 'pmem'",
                        "everywhere.repaired", "memtable = 'pmem' AND speculative_retry = 'NONE'",
                        "everywhere.errors", "memtable = 'pmem' AND speculative_retry = '10ms'",
                        "everywhere.stock_errors", "speculative_retry = '10ms'",
                        "everywhere.tracked", "memtable = 'pmem'",
                        "everywhere.dropped", "memtable = 'pmem'",
                        "everywhere.backlog", "memtable = 'pmem'")
                .forEach((table, options) -> engine.cql()
                        .execute("CREATE TABLE " + table + " (k int, c int, v text, PRIMARY KEY (k, c)) WITH "
                                + options));
        engine.cql().execute("CREATE TABLE everywhere.lists (k int PRIMARY KEY, v list<int>) WITH memtable = 'pmem'");
        awaitAgreement();
    }

    @Test
    void randomStatementsGetStocksAnswersAndEqualReplicasHaveEqualDigests() throws IOException {
        for (String keyspace : SOAK ? List.of(EVERYWHERE, PARTLY) : List.of(EVERYWHERE)) {
            ReplicatedTwins twins =
                    new ReplicatedTwins(NODES.stream().map(Node::cql).toList(), keyspace, SEED);
            awaitAgreement();

            twins.run(SOAK ? 150 : 40, ALL);

            assertThat(sum(engine, keyspace, twins.subjects(), HITS)).isGreaterThan(50);
            assertThat(sum(engine, keyspace, twins.subjects(), "short_path_replica_hits"))
                    .isGreaterThan(50);
            for (Node node : NODES) {
                try (Jmx jmx = new Jmx(node)) {
                    assertThat(twins.subjects())
                            .as("tables with a read repair on %s, for seed %d", node.address(), SEED)
                            .noneMatch(table -> jmx.tableCount(keyspace, table, "ReadRepairRequests") > 0);
                }
                assertThat(node.equals(stock) ? 0 : sum(node, keyspace, twins.subjects(), MISMATCHES))
                        .as("mismatches on %s, for seed %d", node.address(), SEED)
                        .isZero();
            }
            if (SOAK) {
                twins.run(150, QUORUM);
            }
        }
    }

    @Test
    void everyLevelTakesTheShortPathAndCountsOnceInTheMetrics() {
        String table = "everywhere.levels";
        for (ConsistencyLevel level : List.of(ONE, LOCAL_ONE, TWO, SOAK ? THREE : TWO, QUORUM, LOCAL_QUORUM, ALL)) {
            run(engine, ALL, WRITE, table, "old", 1);
            List<Long> before = countsAt(level);

            onShortPath(table, level, WRITE, "at " + level, 2);
            assertThat(onShortPath(table, level, READ, 1).one().getString("v")).isEqualTo("old");

            assertThat(countsAt(level))
                    .as("at %s", level)
                    .isEqualTo(before.stream().map(count -> count + 1).toList());
            await().until(() -> copyOn(stock, table, 2).contains("at " + level));
        }
    }

    private static List<Long> countsAt(ConsistencyLevel level) {
        return List.of(
                engineJmx.count("type=ClientRequest,scope=Read-" + level + ",name=Latency"),
                engineJmx.count("type=ClientRequest,scope=Write-" + level + ",name=Latency"),
                engineJmx.tableCount(EVERYWHERE, "levels", "CoordinatorReadLatency"),
                engineJmx.tableCount(EVERYWHERE, "levels", "CoordinatorWriteLatency"),
                engineJmx.tableCount(EVERYWHERE, "levels", "ReadLatency"));
    }

    @Test
    void aCoordinatorThatIsNoReplicaTakesTheShortPathUnlessTheAnswerIsLarge() {
        String table = "partly.levels";
        List<Integer> remoteKeys = new ArrayList<>();
        for (int k = 0; k < 30; k++) {
            long remoteReads = engineJmx.count("type=ClientRequest,scope=Read,name=RemoteRequests");
            run(engine, ALL, WRITE, table, "first", k);
            onShortPath(table, ALL, WRITE, "v" + k, k);
            assertThat(onShortPath(table, QUORUM, READ, k).one().getString("v")).isEqualTo("v" + k);
            if (engineJmx.count("type=ClientRequest,scope=Read,name=RemoteRequests") > remoteReads) {
                remoteKeys.add(k);
            }
        }
        assertThat(remoteKeys).hasSizeBetween(3, 27);

        int k = remoteKeys.get(0);
        run(engine, ALL, "UPDATE %s SET v = 'second row' WHERE k = ? AND c = 1", table, k);
        ResultSet paged = engine.cql()
                .session()
                .execute(bind(engine, QUORUM, READ + " /* paged */", table, k).setPageSize(1));
        assertThat(paged.isFullyFetched()).isFalse();
        assertThat(paged.all()).hasSize(2);

        run(engine, ALL, WRITE, table, "x".repeat(1 << 20), k);
        assertThat(run(engine, QUORUM, READ, table, k).one().getString("v")).hasSize(1 << 20);
    }

    @Test
    void everyKindOfDifferenceIsRepairedBeforeTheAnswer() {
        String table = "everywhere.repaired";
        String row = " WHERE k = ? AND c = 0";
        List<String> changes = List.of(
                "UPDATE %s USING TIMESTAMP 10 SET v = 'b'" + row,
                "UPDATE %s USING TIMESTAMP 11 SET v = 'a'" + row,
                "UPDATE %s USING TIMESTAMP 10 AND TTL 100000 SET v = 'a'" + row,
                "DELETE v FROM %s USING TIMESTAMP 10" + row,
                "DELETE FROM %s USING TIMESTAMP 10" + row,
                "DELETE FROM %s USING TIMESTAMP 10 WHERE k = ?",
                "INSERT INTO %s (k, c) VALUES (?, 1) USING TIMESTAMP 10");
        List<Node> laggards = List.of(engine, stock);
        for (int k = 0; k < laggards.size() * changes.size(); k++) {
            run(engine, ALL, "UPDATE %s USING TIMESTAMP 10 SET v = 'a'" + row, table, k);
        }
        NODES.forEach(node -> node.nodetool("disablehandoff"));
        for (Node laggard : laggards) {
            int first = laggards.indexOf(laggard) * changes.size();
            Node ahead = laggard.equals(engine) ? stock : engine;
            MessageFault.DROP_REQUESTS.during(laggard, () -> {
                for (int i = 0; i < changes.size(); i++) {
                    run(ahead, SOAK ? TWO : ONE, changes.get(i), table, first + i);
                    int k = first + i;
                    await().until(() -> !copyOn(ahead, table, k).equals(copyOn(laggard, table, k)));
                }
            });
            for (int k = first; k < first + changes.size(); k++) {
                String newest = copyOn(ahead, table, k);
                long mismatches = figure(engine, table, MISMATCHES);

                run(engine, ALL, READ, table, k);

                assertThat(figure(engine, table, MISMATCHES)).isEqualTo(mismatches + 1);
                assertThat(copyOn(laggard, table, k)).isEqualTo(newest);
                onShortPath(table, ALL, READ, k);
            }
        }
        NODES.forEach(node -> node.nodetool("enablehandoff"));
    }

    @Test
    void theMetricsOfRepairedDataAndItsTrackingTellTheTruth() {
        String table = "everywhere.tracked";
        IntStream.range(0, 400).forEach(k -> run(engine, ALL, WRITE, table, "old", k));
        assertThat(percentRepaired()).isZero();
        engine.nodetool("repair", EVERYWHERE, "tracked");
        await().until(() -> percentRepaired() == 100);
        IntStream.range(300, 400).forEach(k -> run(engine, ALL, WRITE, table, "new", k));
        assertThat(percentRepaired()).isBetween(70.0, 80.0);
        assertThat(engine.nodetool("info")).doesNotContainPattern("Percent Repaired +: 100");

        // The stock replica reads the repaired row from an SSTable. A further row makes the digests differ.
        await().until(() -> stock.nodetool("tablestats", table).contains("Percent repaired: 100"));
        engineJmx.invoke("org.apache.cassandra.db:type=StorageProxy", "enableRepairedDataTrackingForPartitionReads");
        engineJmx.invoke(
                "org.apache.cassandra.db:type=StorageProxy", "enableReportingUnconfirmedRepairedDataMismatches");
        MessageFault.DROP_REQUESTS.during(
                stock, () -> run(engine, ONE, "INSERT INTO %s (k, c) VALUES (?, 1)", table, 0));
        run(engine, ALL, READ, table, 0);
        engineJmx.invoke("org.apache.cassandra.db:type=StorageProxy", "disableRepairedDataTrackingForPartitionReads");

        await().until(() -> engineJmx.tableCount(EVERYWHERE, "tracked", "RepairedDataInconsistenciesUnconfirmed") > 0);
        assertThat(engineJmx.tableCount(EVERYWHERE, "tracked", "RepairedDataInconsistenciesConfirmed"))
                .isZero();
    }

    private static double percentRepaired() {
        return (Double) engineJmx.tableValue(EVERYWHERE, "tracked", "PercentRepaired");
    }

    @Test
    void timeoutsAndFailuresAreThoseOfAStockTable() {
        Stream.of("errors", "stock_errors").forEach(table -> {
            run(engine, ALL, WRITE, "everywhere." + table, "v", 1);
            run(engine, ALL, READ, "everywhere." + table, 1);
        });
        List<Node> others = NODES.subList(1, NODES.size());
        Stream.of("read", "write").forEach(kind -> engine.nodetool("settimeout", kind, "1000"));
        try {
            Node.allDuring(
                    others,
                    Node::pauseDuring,
                    () -> assertSameErrors(ReadTimeoutException.class, WriteTimeoutException.class));
        } finally {
            Stream.of("read", "write").forEach(kind -> engine.nodetool("settimeout", kind, "120000"));
        }
        Node.allDuring(
                others,
                MessageFault.FAIL_REQUESTS::during,
                () -> assertSameErrors(ReadFailureException.class, WriteFailureException.class));

        assertThat(figure(engine, "everywhere.errors", "short_path_misses")).isZero();
        // A replica that has failed a write gets a hint.
        await().atMost(Duration.ofMinutes(2))
                .until(() -> copyOn(stock, "everywhere.errors", 2).contains("WriteFailureException"));
    }

    private static void assertSameErrors(Class<?> ofReads, Class<?> ofWrites) {
        assertThat(errorOf("errors", ofReads, READ, 1)).isEqualTo(errorOf("stock_errors", ofReads, READ, 1));
        assertThat(errorOf("errors", ofWrites, WRITE, ofWrites.getSimpleName(), 2))
                .isEqualTo(errorOf("stock_errors", ofWrites, WRITE, ofWrites.getSimpleName(), 2));
    }

    /** Returns the error's message, which has its counts, and how the request has changed the coordinator's metrics. */
    private static List<Object> errorOf(String table, Class<?> kind, String statement, Object... values) {
        List<String> metrics = Stream.of("Read", "Write", "Read-QUORUM", "Write-QUORUM")
                .flatMap(scope -> Stream.of("Timeouts", "Failures", "Unavailables", "Latency")
                        .map(name -> "type=ClientRequest,scope=" + scope + ",name=" + name))
                .toList();
        List<Long> before = metrics.stream().map(engineJmx::count).toList();
        DriverException error = catchThrowableOfType(
                DriverException.class, () -> run(engine, QUORUM, statement, "everywhere." + table, values));
        assertThat(error).isInstanceOf(kind);
        return List.of(
                error.getMessage(),
                IntStream.range(0, metrics.size())
                        .mapToObj(i -> engineJmx.count(metrics.get(i)) - before.get(i))
                        .toList());
    }

    @Test
    void aWriteThatFailsAfterItsFirstCommitIsNotRunAgain() {
        String append = "UPDATE %s SET v = v + [7] WHERE k = ?";
        run(engine, ALL, append, "everywhere.lists", 1);

        MessageFault.THROW_WHILE_SENDING_WRITES.during(
                engine,
                () -> assertThatThrownBy(() -> run(engine, QUORUM, append, "everywhere.lists", 1))
                        .isInstanceOf(ServerError.class));

        assertThat(run(engine, ALL, READ, "everywhere.lists", 1).one().getList("v", Integer.class))
                .containsExactly(7, 7);
    }

    @Test
    void requestsThatWaitWhileTheirTableIsDroppedAreAnswered() {
        String table = "everywhere.dropped";
        run(engine, ALL, WRITE, table, "v", 1);
        List<BoundStatement> requests =
                List.of(bind(engine, ALL, WRITE, table, "v", 1), bind(engine, ALL, READ, table, 2));
        List<CompletableFuture<AsyncResultSet>> answers = new ArrayList<>();
        long hits = figure(engine, table, HITS);

        stock.pauseDuring(() -> {
            requests.forEach(request ->
                    answers.add(engine.cql().session().executeAsync(request).toCompletableFuture()));
            // The node reads one connection in order, so both requests have begun when this query is answered.
            assertThat(figure(engine, table, HITS)).isEqualTo(hits);
            engine.cql().execute("DROP TABLE " + table);
        });

        // The other node may see the requests before or after the DROP, so an answer may be a result or an error.
        await().atMost(Duration.ofSeconds(100)).until(() -> answers.stream().allMatch(CompletableFuture::isDone));
        awaitAgreement();
    }

    @Test
    void writesThatWaitForASlowReplicaAreBoundedAndThenReleased() {
        String table = "everywhere.backlog";
        String value = "x".repeat(7000);
        // The bound is a thirty-second of the Java heap of 1 GiB, and each of these writes counts as 23 KB.
        int writes = 1700;
        run(engine, ALL, WRITE, table, value, 0);

        stock.pauseDuring(() -> IntStream.range(0, writes).forEach(k -> run(engine, ONE, WRITE, table, value, k % 10)));

        assertThat(figure(engine, table, HITS)).isBetween(1000L, 1600L);
        await().atMost(Duration.ofMinutes(1)).untilAsserted(() -> onShortPath(table, ALL, WRITE, value, 0));
    }

    /** Returns the node's own copy of a partition, with the timestamps and whether each cell expires. */
    private static String copyOn(Node node, String table, int k) {
        String select = "SELECT c, v, writetime(v), ttl(v) FROM " + table + " WHERE k = ?";
        return node.cql().rows(select, k).stream()
                .map(row -> row.getInt(0) + " " + row.getString(1) + " " + row.getLong(2) + " " + row.isNull(3))
                .toList()
                .toString();
    }

    private static ResultSet onShortPath(String table, ConsistencyLevel level, String statement, Object... values) {
        long hits = figure(engine, table, HITS);
        ResultSet result = run(engine, level, statement, table, values);
        assertThat(figure(engine, table, HITS) - hits)
                .as("requests on the short path, for %s at %s", statement, level)
                .isOne();
        return result;
    }

    private static ResultSet run(Node node, ConsistencyLevel level, String statement, String table, Object... values) {
        return node.cql().session().execute(bind(node, level, statement, table, values));
    }

    private static BoundStatement bind(
            Node node, ConsistencyLevel level, String statement, String table, Object... values) {
        CqlSession session = node.cql().session();
        return session.prepare(statement.formatted(table)).bind(values).setConsistencyLevel(level);
    }

    private static long figure(Node node, String table, String column) {
        return node.tableFigure(
                table.substring(0, table.indexOf('.')), table.substring(table.indexOf('.') + 1), column);
    }

    private static long sum(Node node, String keyspace, List<String> tables, String column) {
        return tables.stream()
                .mapToLong(table -> node.tableFigure(keyspace, table, column))
                .sum();
    }

    private static void awaitAgreement() {
        Cluster.awaitAgreement(NODES.toArray(Node[]::new));
    }
}
