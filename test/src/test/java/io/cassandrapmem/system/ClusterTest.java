package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import io.cassandrapmem.system.differential.RandomTables;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Runs cluster operations on two nodes with the engine and one stock node. Each test continues from the state that the
 * previous test left. The class takes about ten minutes, so only a soak runs it.
 */
@EnabledIfSystemProperty(named = "soak", matches = "true")
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ClusterTest {
    private static final String PMEM = "memtable = 'pmem'";

    private static final Duration WRITE_PAUSE = Duration.ofMillis(100);
    private static final int SINGLE_ROWS = 30_000;
    private static final IntUnaryOperator SMALL = k -> 100;
    private static final int LARGE_ROWS = 500;
    private static final IntUnaryOperator LARGE = k -> 20_000;

    @AutoClose
    private static final Cluster CLUSTER = new Cluster("--set", "num_tokens=2", "--set", "write_request_timeout=20s");

    private static Node first;
    private static Node stock;
    private static Node second;
    /** A table in keyspace {@code ks}, of which every node is a replica. */
    private static Ledger everywhere;
    /** A table in keyspace {@code single}. Its rows have one replica, so they move when the ring changes. */
    private static Ledger moving;

    private static Blobs singles;
    private static int singleRows = SINGLE_ROWS;

    @Test
    @Order(1)
    void nodesOfBothKindsBootstrapUnderWrites() {
        first = CLUSTER.add("--set", tokensOf(0));
        first.cql().createKeyspace(KEYSPACE, 3);
        first.cql().createKeyspace("single", 1);
        everywhere = new Ledger(first.cql(), "ks.ledger", PMEM, 1);
        moving = new Ledger(first.cql(), "single.ledger", PMEM, 2);
        singles = new Blobs(first, "single", "blobs", PMEM);
        singles.put(0, SINGLE_ROWS, SMALL, 0);
        everywhere.fill(first.cql(), 600);
        moving.fill(first.cql(), 600);

        underWrites(() -> {
            // Entire-SSTable streaming is off: if such a stream is aborted, Cassandra's receiver can leave a component
            // file on disk until its next start.
            stock = CLUSTER.add("--stock", "--set", tokensOf(1), "--set", "stream_entire_sstables=false");
            second = CLUSTER.add("--set", tokensOf(2));
            Cluster.awaitAgreement(first, stock, second);
        });

        assertThat(stock.sstables(KEYSPACE, "ledger")).isNotEmpty();
        assertWhole(ConsistencyLevel.ALL, first, second);
    }

    @Test
    @Order(2)
    void cleanupLeavesWhatANodeOwnsThoughItIsKilledHalfWay() {
        AtomicLong owned = new AtomicLong(rowsOwnedBy(first));
        first.killDuring(
                () -> first.tryNodetool("cleanup", "single", "blobs"),
                () -> first.isBusyWith("blobs", "cleanup"),
                () -> singlesInTheHeapOf(first) > owned.get(),
                scale -> {
                    giveEveryNodeSingles(scale * SINGLE_ROWS);
                    owned.set(rowsOwnedBy(first));
                });
        Cluster.awaitAgreement(first, stock, second);
        assertThat(singles.figure("partitions")).isStrictlyBetween(owned.get(), (long) singleRows);

        underWrites(() -> Stream.of(first, stock, second).forEach(node -> node.nodetool("cleanup")));
        first.killAndStart();
        Cluster.awaitAgreement(first, stock, second);

        assertThat(singles.figure("partitions")).isEqualTo(rowsOwnedBy(first));
        assertThat(second.tableFigure("single", "blobs", "partitions")).isEqualTo(rowsOwnedBy(second));
        assertWhole(ConsistencyLevel.ALL, first, second);
    }

    @Test
    @Order(3)
    void replicasOfBothKindsGiveEqualDigestsAndMerkleTreesForEveryType() {
        first.cql().createKeyspace("types", 3);
        RandomTables tables = new RandomTables(first.cql(), "types", Long.getLong("seed", 1));
        Cluster.awaitAgreement(first, stock, second);
        String mismatches = mismatchesAt(first);

        for (int pass = 0; pass < 2; pass++) {
            tables.write(60);
            assertThat(tables.readEveryPartition()).isGreaterThan(500);
            // The repair also flushes the stock node, so in the next pass that node has both SSTables and memtables.
            assertThat(first.nodetool("repair", "--preview", "--full", "types")).contains(Cluster.IN_SYNC);
        }

        assertThat(mismatchesAt(first)).isEqualTo(mismatches);
    }

    @Test
    @Order(4)
    void everyKindOfRepairMendsWhatANodeMissed() {
        first.cql().createKeyspace("missed", 3);
        Map<String, Blobs> tables = new LinkedHashMap<>();
        Stream.of("hinted", "on_read", "by_full", "by_subrange", "by_sequential")
                .forEach(name -> tables.put(name, new Blobs(first, "missed", name, PMEM)));
        tables.put(
                "by_increment",
                new Blobs(
                        first,
                        "missed",
                        "by_increment",
                        PMEM
                                + " AND gc_grace_seconds = 3600 AND compaction = {'class': 'SizeTieredCompactionStrategy', 'only_purge_repaired_tombstones': true}"));
        Cluster.awaitAgreement(first, stock, second);
        tables.values().forEach(table -> table.put(0, 200, SMALL, 0));
        second.stop();
        tables.forEach((name, table) -> {
            table.delete(0, 100);
            table.put(200, 300, SMALL, 0);
            if (name.equals("hinted")) {
                first.nodetool("disablehandoff");
            }
        });
        first.nodetool("enablehandoff");
        second.start();
        Cluster.awaitAgreement(first, stock, second);
        assertThat(first.nodetool("repair", "--preview", "--full", "missed", "by_full"))
                .doesNotContain(Cluster.IN_SYNC);

        underWrites(() -> {
            first.cql()
                    .session()
                    .execute(SimpleStatement.newInstance("SELECT * FROM missed.on_read")
                            .setConsistencyLevel(ConsistencyLevel.ALL))
                    .all();
            stock.nodetool("repair", "--full", "missed", "by_full");
            second.nodetool("repair", "--full", "--sequential", "missed", "by_sequential");
            List<Long> ring = tokens().keySet().stream().toList();
            for (int i = 0; i < ring.size(); i++) {
                first.nodetool(
                        "repair",
                        "--full",
                        "--start-token",
                        ring.get(i).toString(),
                        "--end-token",
                        ring.get((i + 1) % ring.size()).toString(),
                        "missed",
                        "by_subrange");
            }
            first.nodetool("repair", "missed", "by_increment");
            first.nodetool("repair", "--full", KEYSPACE);
        });

        await().atMost(Duration.ofMinutes(1)).until(() -> second.tableFigure("missed", "hinted", "partitions") == 300);
        assertThat(first.nodetool("repair", "--preview", "--full", "missed")).contains(Cluster.IN_SYNC);
        tables.keySet().forEach(name -> Stream.of(first, second).forEach(node -> node.awaitAbsorbed("missed", name)));
        assertWhole(ConsistencyLevel.ALL, first, second);
    }

    @Test
    @Order(5)
    void aSecondIncrementalRepairStreamsNothingAndOnlyRepairedTombstonesGo() {
        int logged = first.log().length();
        first.nodetool("repair", "missed", "by_increment");
        assertThat(first.log().substring(logged)).contains("Created 0 sync tasks");
        assertThat(first.nodetool("repair", "--validate", "missed", "by_increment"))
                .contains("Repaired data is in sync");

        first.cql().execute("DELETE FROM missed.by_increment WHERE k = 1000");
        assertThat(first.tryNodetool("repair", "--validate", "missed", "by_increment")
                        .succeeded())
                .isFalse();
        first.cql().execute("ALTER TABLE missed.by_increment WITH gc_grace_seconds = 0");
        first.nodetool("compact", "missed", "by_increment");
        assertThat(first.tableFigure("missed", "by_increment", "partitions")).isEqualTo(201);
    }

    @Test
    @Order(6)
    void aNodeWhoseHeapWasWipedIsRefilledThoughAKillCutsTheFirstStreamOff() {
        Blobs large = new Blobs(first, "large", PMEM);
        Cluster.awaitAgreement(first, stock, second);
        AtomicInteger rows = new AtomicInteger(LARGE_ROWS);
        large.put(0, rows.get(), LARGE, 0);
        second.stop();
        Folders.delete(second.heap());
        assertThat(second.refusedStart()).contains("pmemtool reset");
        second.tryPmemtool("reset").orFail();
        second.start("--jvm", "-Dcassandra.join_ring=false", "--jvm", "-Dcassandra.start_native_transport=false");

        AtomicBoolean repaired = new AtomicBoolean();
        prepareSlowRefill();
        first.killDuring(
                () -> repaired.set(second.tryNodetool("repair", "--full", KEYSPACE, "large")
                        .succeeded()),
                // The kill aborts both streams. If a stream is aborted while Cassandra's receiver creates an SSTable,
                // the receiver leaves files on disk until its next start. So the kill waits until both SSTables have
                // been created and have data.
                () -> !first.files(KEYSPACE, "large").isEmpty() && sstablesWithData(second, "large") >= 2,
                () -> !repaired.get() && !first.files(KEYSPACE, "large").isEmpty(),
                scale -> {
                    large.put(rows.getAndSet(scale * LARGE_ROWS), rows.get(), LARGE, 0);
                    prepareSlowRefill();
                });
        assertThat(first.files(KEYSPACE, "large")).isEmpty();

        throttleStreams(stock, 0);
        awaitRefillSources();
        for (String keyspace : List.of(KEYSPACE, "types", "missed")) {
            // Retries, because a repair fails if it uses a connection to the killed process.
            await().atMost(Duration.ofMinutes(4))
                    .pollDelay(Duration.ZERO)
                    .untilAsserted(() -> second.nodetool("repair", "--full", keyspace));
        }
        second.tryPmemtool("join").orFail();
        Cluster.awaitAgreement(first, stock, second);
        Stream.of(first, second).forEach(node -> node.awaitAbsorbed(KEYSPACE, "large"));
        assertThat(second.tableFigure(KEYSPACE, "large", "partitions")).isEqualTo(rows.get());
        assertThat(first.nodetool("repair", "--preview", "--full", KEYSPACE)).contains(Cluster.IN_SYNC);
        everywhere.assertHeldBy(second.cql(), ConsistencyLevel.ALL);
    }

    @Test
    @Order(7)
    void nodesOfBothKindsAreDecommissionedUnderWrites() {
        // Rows whose only replica was the wiped heap are lost, so the tables with one replica are filled anew.
        first.cql().execute("TRUNCATE single.blobs");
        singles.put(0, singleRows, SMALL, 0);
        moving = new Ledger(first.cql(), "single.again", PMEM, 3);
        Cluster.awaitAgreement(first, stock, second);
        moving.fill(first.cql(), 600);

        underWrites(() -> {
            second.nodetool("decommission", "--force");
            stock.nodetool("decommission", "--force");
        });

        assertWhole(ConsistencyLevel.ONE, first);
        assertThat(singles.figure("partitions")).isEqualTo(singleRows);
    }

    /**
     * Returns tokens that give each of three nodes two sixths of the ring. Random tokens can leave a node with almost
     * nothing to stream or clean up.
     */
    private static String tokensOf(int node) {
        long sixth = Long.MAX_VALUE / 3;
        return "initial_token='%d,%d'".formatted((node - 2) * sixth, (node + 1) * sixth);
    }

    /** Returns how many partitions of {@link #singles} are in a node's heap. The node must not be running. */
    private static long singlesInTheHeapOf(Node node) {
        return Script.run("pmemtool", List.of("info", node.heap().toString()))
                .orFail()
                .lines()
                .filter(line -> line.endsWith(" " + singles))
                .mapToLong(line -> Long.parseLong(line.strip().split(" ")[0]))
                .sum();
    }

    private static void giveEveryNodeSingles(int rows) {
        replicateSingles(3);
        singleRows = rows;
        singles.put(0, rows, SMALL, 0);
        first.nodetool("repair", "--full", "single", "blobs");
        Stream.of(first, second).forEach(node -> node.awaitAbsorbed("single", "blobs"));
        replicateSingles(1);
    }

    private static void replicateSingles(int replicas) {
        Cluster.awaitAgreement(first, stock, second);
        first.cql()
                .execute("ALTER KEYSPACE single WITH replication = {'class': 'SimpleStrategy', 'replication_factor': "
                        + replicas + "}");
        Cluster.awaitAgreement(first, stock, second);
    }

    private static void prepareSlowRefill() {
        awaitRefillSources();
        Stream.of(first, stock).forEach(node -> throttleStreams(node, 1));
    }

    /**
     * Waits until {@link #second}, which is out of the ring, and the two other nodes know of each other. Until then, a
     * repair fails at once.
     */
    private static void awaitRefillSources() {
        await().atMost(Duration.ofMinutes(2)).pollDelay(Duration.ZERO).untilAsserted(() -> {
            for (Node source : List.of(first, stock)) {
                assertThat(source.nodetool("gossipinfo")).contains("hibernate");
            }
            assertThat(second.nodetool("status")).contains("UN  " + first.address(), "UN  " + stock.address());
        });
    }

    /** Limits a node's streaming throughput. Zero removes the limit. */
    private static void throttleStreams(Node node, int mebibytesPerSecond) {
        node.nodetool("setstreamthroughput", "--mib", String.valueOf(mebibytesPerSecond));
        node.nodetool("setstreamthroughput", "--entire-sstable-throughput", String.valueOf(mebibytesPerSecond));
    }

    private static long sstablesWithData(Node node, String table) {
        return node.sstables(KEYSPACE, table).stream()
                .filter(file -> file.toFile().length() > 0)
                .count();
    }

    private static void underWrites(Runnable work) {
        Stream.of(everywhere, moving).forEach(ledger -> ledger.startWriting(first.cql(), WRITE_PAUSE));
        try {
            work.run();
        } finally {
            assertThat(Stream.of(everywhere, moving).map(Ledger::stopWriting).toList())
                    .allMatch(List::isEmpty);
        }
    }

    private static void assertWhole(ConsistencyLevel consistency, Node... withEngine) {
        for (Node node : withEngine) {
            for (String table : List.of(everywhere.table, moving.table, singles.toString())) {
                node.awaitAbsorbed(table.substring(0, table.indexOf('.')), table.substring(table.indexOf('.') + 1));
            }
        }
        everywhere.assertHeldBy(first.cql(), consistency);
        moving.assertHeldBy(first.cql(), ConsistencyLevel.ONE);
        singles.assertHolds(0, singleRows, SMALL);
    }

    private static String mismatchesAt(Node node) {
        return node.nodetool("netstats")
                .lines()
                .filter(line -> line.startsWith("Mismatch (Blocking)"))
                .findAny()
                .orElseThrow();
    }

    private static NavigableMap<Long, Node> tokens() {
        NavigableMap<Long, Node> ring = new TreeMap<>();
        for (Node node : List.of(first, stock, second)) {
            node.cql()
                    .execute("SELECT tokens FROM system.local")
                    .one()
                    .getSet(0, String.class)
                    .forEach(token -> ring.put(Long.valueOf(token), node));
        }
        return ring;
    }

    private static long rowsOwnedBy(Node node) {
        NavigableMap<Long, Node> ring = tokens();
        return first.cql().rows("SELECT token(k) FROM " + singles).stream()
                .map(row -> Objects.requireNonNullElse(ring.ceilingEntry(row.getLong(0)), ring.firstEntry())
                        .getValue())
                .filter(node::equals)
                .count();
    }
}
