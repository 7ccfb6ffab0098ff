package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Fails each file operation of each job in turn; see {@link FaultPoints}. The node has the failure policies of
 * Cassandra's own {@code cassandra.yaml}, and none of these faults may trigger those policies.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class FaultInjectionTest {
    private static final int HEAP_BYTES = 48 << 20;
    private static final String UNLOGGED = "ks_unlogged";
    private static final int MOST_SSTABLES = 4;
    private static final int LAST_OPERATIONS = 40;
    private static final boolean SOAK = Boolean.getBoolean("soak");

    @AutoClose
    private static final Cluster CLUSTER = new Cluster("--jvm", "-Dcassandra.test.flush_local_schema_changes=false");

    private static Node node;
    private static FileFaults faults;
    private static FaultPoints points;

    @AutoClose
    private static Jmx jmx;

    /** Snapshots are restored into this table to be read. */
    private static ModelTable probe;

    @BeforeAll
    static void start() {
        node = CLUSTER.create();
        faults = new FileFaults(node, node.data().resolve(KEYSPACE), node.data().resolve("pmem-heaps"));
        CLUSTER.start(
                node,
                faults.options(
                        "--pmem",
                        "size=" + HEAP_BYTES,
                        "--pmem",
                        "when_full=reject",
                        "--pmem",
                        "save_on_drain=true",
                        "--set",
                        "disk_failure_policy=stop",
                        "--set",
                        "commit_failure_policy=stop",
                        "--set",
                        "memtable_flush_writers=1"));
        node.cql().createKeyspace(KEYSPACE);
        node.cql().createKeyspace(UNLOGGED);
        node.cql().execute("ALTER KEYSPACE " + UNLOGGED + " WITH durable_writes = false");
        jmx = new Jmx(node);
        points = new FaultPoints(node, jmx, faults);
        probe = new ModelTable(node, "probe");
    }

    @AfterAll
    static void report() {
        System.out.println("Fault points in all: " + points.total());
    }

    @Test
    @Order(1)
    void aSpill() {
        ModelTable table = new ModelTable(node, KEYSPACE, "spilled", true);
        failEach(
                "spill",
                table,
                () -> {
                    if (sstablesOf(table) > MOST_SSTABLES) {
                        jmx.control("absorb", table.toString());
                    }
                    table.change();
                },
                () -> jmx.control("spill", table.toString()),
                () -> jmx.table(table.name).orElseThrow().get("partitions").equals(0L));
    }

    @Test
    @Order(1)
    void anAbsorb() {
        ModelTable table = new ModelTable(node, "absorbed");
        failEach(
                "absorb",
                table,
                () -> fillBothTiers(table),
                () -> jmx.control("absorb", table.toString()),
                () -> sstablesOf(table) == 0);
    }

    @Test
    @Order(1)
    void anAlterOutOfTheHeap() {
        ModelTable table = new ModelTable(node, "leaving");
        failEach(
                "ALTER out",
                table,
                () -> {
                    jmx.storage("forceKeyspaceFlush", KEYSPACE, new String[] {table.name});
                    alter(table, Memtable.PMEM);
                    jmx.control("absorb", table.toString());
                    table.change();
                },
                () -> alter(table, Memtable.STOCK),
                () -> jmx.table(table.name).isEmpty());
    }

    @Test
    @Order(1)
    void anAlterIntoTheHeap() {
        ModelTable table = new ModelTable(node, "arriving");
        failEach(
                "ALTER in",
                table,
                () -> {
                    alter(table.change(), Memtable.STOCK);
                    jmx.storage("forceKeyspaceFlush", KEYSPACE, new String[] {table.name});
                },
                () -> alter(table, Memtable.PMEM),
                () -> sstablesOf(table) == 0);
    }

    /** An index build in the heap uses no file. So this test builds a vector index, which first spills its table. */
    @Test
    @Order(1)
    void anIndexBuild() {
        ModelTable table = new ModelTable(node, "indexed");
        failEach(
                "index build",
                table,
                () -> {
                    node.cql().execute("DROP INDEX IF EXISTS ks.nearest");
                    jmx.storage("forceKeyspaceFlush", KEYSPACE, new String[] {table.name});
                    alter(table, Memtable.STOCK);
                    alter(table, Memtable.PMEM);
                    jmx.control("absorb", table.toString());
                    table.change();
                },
                () -> node.cql().execute("CREATE INDEX nearest ON " + table + " (place) USING 'sai'"),
                // The table is queried only when no fault is armed. A client's read of an SSTable is not part of the
                // job, and its failure would trigger the disk failure policy.
                () -> node
                                .cql()
                                .rows("SELECT is_queryable FROM system_views.sai_column_indexes"
                                        + " WHERE keyspace_name = 'ks' AND index_name = 'nearest'")
                                .stream()
                                .anyMatch(row -> row.getBoolean(0))
                        && (faults.isArmed()
                                || table.select(" ORDER BY place ANN OF [1.0, 1.0] LIMIT 100")
                                        .equals(table.rows())));
    }

    @Test
    @Order(1)
    void aSnapshot() {
        ModelTable table = new ModelTable(node, KEYSPACE, "saved", true);
        fillBothTiers(table);
        points.failEach("snapshot", new FaultPoints.Job() {
            @Override
            public void prepare() {
                jmx.clearSnapshots();
                table.change();
            }

            @Override
            public void run() {
                jmx.snapshot("backup", table);
            }

            @Override
            public void check(boolean acknowledged) {
                table.assertIntact();
                assertSnapshots(table.folder(), acknowledged ? List.of(table.rows()) : List.of());
            }
        });
        drop(table);
    }

    @ParameterizedTest(name = "in {0}")
    @CsvSource({KEYSPACE, UNLOGGED})
    @Order(1)
    void aTruncate(String keyspace) {
        ModelTable table = new ModelTable(node, keyspace, "truncated", true);
        Path folder = table.folder();
        table.addView(Memtable.PMEM);
        points.failEach("TRUNCATE in " + keyspace, new FaultPoints.Job() {
            @Override
            public void prepare() {
                // Empties the table first, so that files do not accumulate over failed TRUNCATEs.
                node.cql().execute("TRUNCATE " + table);
                table.expect(Map.of());
                jmx.clearSnapshots();
                fillBothTiers(table);
            }

            @Override
            public void run() {
                node.cql().execute("TRUNCATE " + table);
            }

            @Override
            public void check(boolean acknowledged) {
                if (acknowledged) {
                    assertSnapshots(folder, List.of(table.rows()));
                    table.expect(Map.of());
                }
                table.assertIntact();
            }
        });
        drop(table);
    }

    @ParameterizedTest(name = "in {0}")
    @CsvSource({KEYSPACE, UNLOGGED})
    @Order(1)
    void aDrop(String keyspace) {
        points.failEach("DROP in " + keyspace, new FaultPoints.Job() {
            private ModelTable table;
            private Path folder;

            @Override
            public void prepare() {
                table = new ModelTable(node, keyspace, "dropped", false);
                folder = table.folder();
                fillBothTiers(table);
            }

            @Override
            public void run() {
                node.cql().execute("DROP TABLE " + table);
            }

            @Override
            public boolean isDone() {
                return Folders.filesUnder(folder).stream()
                        .noneMatch(file -> file.getParent().equals(folder)
                                && file.toString().endsWith(".db"));
            }

            @Override
            public void check(boolean acknowledged) {
                assertThat(acknowledged).isTrue();
                assertSnapshots(folder, List.of(table.rows()));
                jmx.clearSnapshots();
                Folders.delete(folder);
            }
        });
    }

    @Test
    @Order(2)
    void aStalledSpillShowsItsProgressAndHoldsUpNoFlush() {
        node.cql().execute("CREATE TABLE ks.wide (k int, c int, v blob, PRIMARY KEY (k, c)) WITH memtable = 'pmem'");
        IntStream.range(0, 100)
                .forEach(c -> node.cql()
                        .execute("INSERT INTO ks.wide (k, c, v) VALUES (0, ?, ?)", c, Blobs.value(c, 50_000)));
        node.cql().createKeyspace("unwatched");
        Blobs stock = new Blobs(node, "unwatched", "stock", "memtable = 'default'");
        stock.put(0, 10, k -> 100, 0);
        long usedBytes = node.tableFigure(KEYSPACE, "wide", "used_bytes");

        // The spill has written its first megabyte after 150 writes.
        faults.arm(FileFaults.Kind.STALL, 150, true);
        CompletableFuture<?> spill = CompletableFuture.runAsync(() -> jmx.control("spill", "ks.wide"));
        try {
            await().atMost(Duration.ofMinutes(1)).until(faults::hasHit);
            assertThat(node.tableFigure(KEYSPACE, "wide", "spill_remaining_bytes"))
                    .isBetween(usedBytes / 2, usedBytes - 500_000);
            CompletableFuture.runAsync(() -> jmx.storage("forceKeyspaceFlush", "unwatched", new String[0]))
                    .orTimeout(1, TimeUnit.MINUTES)
                    .join();
            assertThat(node.sstables("unwatched", "stock")).hasSize(1);
            assertThat(spill).isNotDone();
        } finally {
            faults.lift();
        }
        spill.join();
        assertThat(node.cql().rows("SELECT c FROM ks.wide")).hasSize(100);
    }

    /**
     * Detects leaks from the earlier tests. A leaked epoch pin would stop its shard from reusing blocks, and a gate
     * that was left paused would stop its table from being purged.
     */
    @Test
    @Order(3)
    void afterAllThoseFaultsSpaceIsStillReusedAndPurged() {
        Blobs table = new Blobs(node, "churned", "memtable = 'pmem' AND gc_grace_seconds = 0");
        int valueBytes = 100_000;
        for (long written = 0; written < 5L * HEAP_BYTES; written += 50L * valueBytes) {
            table.put(0, 50, k -> valueBytes, 0);
        }
        table.delete(0, 50);
        FaultPoints.eventually(() -> assertThat(table.figure("partitions")).isZero());
    }

    @Test
    @Order(4)
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aStream() throws IOException {
        node.cql().createKeyspace("ks_shared", 2);
        Node peer = CLUSTER.add("--set", "auto_bootstrap=false");
        Cluster.awaitAgreement(node, peer);
        ModelTable table = new ModelTable(node, "ks_shared", "streamed", false);
        Cluster.awaitAgreement(node, peer);
        try (Jmx peerJmx = new Jmx(peer)) {
            peerJmx.snapshot("empty", table);
            table.change().change();
            points.failEach("stream", new FaultPoints.Job() {
                @Override
                public void prepare() {
                    peerJmx.control("restore", table.toString(), "empty");
                    peer.cql().execute("DELETE FROM system.available_ranges_v2 WHERE keyspace_name = 'ks_shared'");
                }

                @Override
                public void run() {
                    peerJmx.storage("rebuild", null, "ks_shared", null, null);
                }

                @Override
                public void check(boolean acknowledged) {
                    if (!acknowledged) {
                        assertThat(faults.hit())
                                .as("only a piece that cannot be read while it is sent fails the session")
                                .matches("(open|read) .*-Data.db");
                        run();
                    }
                    peerJmx.control("absorb", table.toString());
                    assertThat(peer.tableFigure("ks_shared", table.name, "partitions"))
                            .isEqualTo(node.tableFigure("ks_shared", table.name, "partitions"));
                    table.assertIntact();
                }
            });
        }
        peer.nodetool("decommission", "--force");
        peer.kill();
    }

    @Test
    @Order(5)
    void aSave() {
        ModelTable table = new ModelTable(node, "rebooted").change();
        Path saved = node.data().resolve("pmem-heaps/pmem.saved");
        jmx.storage("drain");
        points.failEachAfterDrain("save", () -> Folders.delete(saved), () -> jmx.storage("drain"), acknowledged -> {
            assertThat(jmx.failedJobs())
                    .filteredOn(job -> job.get("kind").equals("save"))
                    .hasSize(acknowledged ? 0 : 1);
            jmx.storage("drain");
            assertThat(jmx.heap("pmem")).containsEntry("saved", true);
            assertThat(Folders.filesUnder(saved).stream().map(Folders::checksum))
                    .containsExactlyElementsOf(Folders.filesUnder(node.heap()).stream()
                            .map(Folders::checksum)
                            .toList());
        });
        node.kill();
        Folders.delete(node.heap());
        node.start();
        table.assertIntact();
    }

    @Test
    @Order(7)
    void aStopWhoseSaveFailsSaysSo() {
        faults.arm(FileFaults.Kind.NO_SPACE, 0, true);
        Script stop = node.tryStop();
        faults.lift();

        assertThat(stop.succeeded()).isFalse();
        assertThat(stop.output()).contains("NOT saved");
    }

    /**
     * Most kills are aimed at the last file operations of the TRUNCATE, which follow the snapshot and remove the rows.
     */
    @Test
    @Order(6)
    void aKillInATruncateLeavesEveryRowOrNone() {
        ModelTable table = new ModelTable(node, UNLOGGED, "cut_off", false);
        table.addView(Memtable.PMEM);
        node.nodetool("flush", "system_schema");
        Set<Boolean> outcomes = new HashSet<>();
        // The number of file operations varies with background work, so a TRUNCATE can end before the kill.
        for (int attempt = 0; outcomes.size() < 2 || (SOAK && attempt < LAST_OPERATIONS); attempt++) {
            assertThat(attempt)
                    .as("attempts at kills before and after the rows had gone")
                    .isLessThan(LAST_OPERATIONS + 10);
            jmx = new Jmx(node);
            node.cql().execute("TRUNCATE " + table);
            int operations = truncateUntil(table, Integer.MAX_VALUE);
            boolean early = outcomes.contains(true) && (!SOAK || attempt >= LAST_OPERATIONS);
            truncateUntil(table, early ? operations / 3 : operations - 12 - attempt);
            if (!faults.hasHit()) {
                continue;
            }
            FaultPoints.eventually(() -> assertThat(node.isRunning()).isFalse());
            System.out.println("Killed at " + faults.hit());
            node.cql().disconnect();
            node.start();

            Map<Integer, Integer> rows = table.select("");
            assertThat(rows).isIn(table.rows(), Map.of());
            outcomes.add(rows.isEmpty());
            table.expect(rows);
            table.assertIntact();
        }
    }

    /**
     * Fills an empty table and truncates it. The node is killed at the next file operation after {@code killedAt}
     * operations have succeeded. Returns the number of file operations that were counted.
     */
    private static int truncateUntil(ModelTable table, int killedAt) {
        table.expect(Map.of());
        jmx.clearSnapshots();
        fillBothTiers(table);
        faults.arm(FileFaults.Kind.KILL, killedAt, true);
        CompletableFuture<?> truncate =
                node.cql().session().executeAsync("TRUNCATE " + table).toCompletableFuture();
        FaultPoints.eventually(() -> assertThat(faults.hasHit()
                        || (truncate.isDone()
                                && node.files(UNLOGGED, table.name).isEmpty()))
                .isTrue());
        faults.lift();
        return faults.seen();
    }

    /** Runs {@link FaultPoints#failEach} for a job that must not change the table's rows, and then drops the table. */
    private static void failEach(
            String name, ModelTable table, Runnable prepare, Runnable run, BooleanSupplier isDone) {
        points.failEach(name, new FaultPoints.Job() {
            @Override
            public void prepare() {
                prepare.run();
            }

            @Override
            public void run() {
                run.run();
            }

            @Override
            public boolean isDone() {
                return isDone.getAsBoolean();
            }

            @Override
            public void check(boolean acknowledged) {
                table.assertIntact();
            }
        });
        drop(table);
    }

    private static void assertSnapshots(Path tableFolder, List<Map<Integer, Integer>> expected) {
        List<Map<Integer, Integer>> found = new ArrayList<>();
        for (Path manifest : Folders.filesUnder(tableFolder)) {
            if (manifest.endsWith("manifest.json")) {
                jmx.control("restore", probe.toString(), manifest.getParent().toString());
                jmx.control("absorb", probe.toString());
                found.add(probe.select(""));
            }
        }
        assertThat(found).as("the rows of the snapshots").isEqualTo(expected);
    }

    private static void fillBothTiers(ModelTable table) {
        jmx.control("spill", table.change().toString());
        table.change();
    }

    private static void alter(ModelTable table, String memtable) {
        node.cql().execute("ALTER TABLE " + table + " WITH memtable = '" + memtable + "'");
    }

    private static int sstablesOf(ModelTable table) {
        return (Integer) jmx.table(table.name).orElseThrow().get("sstables");
    }

    private static void drop(ModelTable table) {
        Path folder = table.folder();
        node.cql().execute("DROP MATERIALIZED VIEW IF EXISTS " + table + "_view");
        node.cql().execute("DROP TABLE " + table);
        jmx.clearSnapshots();
        FaultPoints.eventually(() -> assertThat(Folders.filesUnder(folder)).isEmpty());
        Folders.delete(folder);
    }
}
