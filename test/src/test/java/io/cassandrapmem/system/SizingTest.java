package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.data.Percentage.withPercentage;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.cql.AsyncResultSet;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests the estimate of a table's size, the resizing of a heap, and the return of a spilled table. */
class SizingTest {
    private static final IntUnaryOperator MEGABYTE = k -> 1_000_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    /** Each table but the first two is larger than the estimate's sample. */
    enum Shape {
        TINY_ROWS("k int PRIMARY KEY, v int", insert("k, v"), 20_000, n -> List.of(n, n)),
        INDEXED_SETS(
                "k int, c int, v int, s set<int>, PRIMARY KEY (k, c)",
                insert("k, c, v, s"),
                8000,
                n -> List.of(n / 10, n, n % 97, Set.of(n, n + 1, -n - 1))),
        DOCUMENTS("k int PRIMARY KEY, v text", insert("k, v"), 12_000, n -> List.of(n, CompressionTest.document(n))),
        SERIES(
                "k int, at timestamp, v double, note text, PRIMARY KEY (k, at)",
                insert("k, at, v, note"),
                60_000,
                n -> List.of(
                        n % 20,
                        Instant.ofEpochSecond(n),
                        new SplittableRandom(n).nextDouble(),
                        "calibrated ".repeat(6))),
        OVERWRITTEN_BLOBS(
                "k int PRIMARY KEY, v blob", insert("k, v"), 900, n -> List.of(n % 300, Blobs.value(n, 20_000))),
        ONE_HUGE_AMONG_SMALL(
                "k int, c int, v blob, PRIMARY KEY (k, c)",
                insert("k, c, v"),
                20_000,
                n -> List.of(n < 2000 ? 0 : n, n, Blobs.value(n, n < 2000 ? 2000 : 60))),
        HUGE_ROWS("k int PRIMARY KEY, v blob", insert("k, v"), 4, n -> List.of(n, Blobs.value(n, 10_000_000))),
        DELETED_RANGES(
                "k int, c text, v int, PRIMARY KEY (k, c)",
                "DELETE FROM %s WHERE k = ? AND c > ? AND c < ?",
                30_000,
                n -> List.of(n % 4, "from " + n + " ".repeat(60), "from " + n + "!".repeat(60)));

        private final String columns;
        private final String statement;
        private final int writes;
        private final IntFunction<List<Object>> values;

        Shape(String columns, String statement, int writes, IntFunction<List<Object>> values) {
            this.columns = columns;
            this.statement = statement;
            this.writes = writes;
            this.values = values;
        }

        private static String insert(String columns) {
            return "INSERT INTO %s (" + columns + ") VALUES (" + columns.replaceAll("\\w+", "?") + ")";
        }

        String table() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    @BeforeAll
    static void start() {
        NODE.start("--set", """
                memtable={configurations: {small: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                    {directory: %s/small, size: 48MiB, durability: process}}}}""".formatted(NODE.scratch()));
        NODE.cql().createKeyspace(KEYSPACE);
    }

    @Test
    void theEstimateIsWithinAFifthOfWhatEachTableThenTakes() throws IOException {
        NODE.cql().createKeyspace("shapes");
        NODE.nodetool("disableautocompaction");
        for (Shape shape : Shape.values()) {
            fill(shape);
        }

        JsonNode estimate = new ObjectMapper()
                .readTree(NODE.tryPmemtool("estimate", "--json", "shapes").orFail());

        assertThat(estimate.path("tables")).hasSize(Shape.values().length);
        for (Shape shape : Shape.values()) {
            NODE.cql().execute("ALTER TABLE shapes." + shape.table() + " WITH memtable = 'pmem'");
        }
        long totalBytes = 0;
        for (JsonNode table : estimate.path("tables")) {
            String name = table.path("table_name").asText();
            NODE.awaitAbsorbed("shapes", name);
            await().atMost(Duration.ofMinutes(1))
                    .untilAsserted(() -> assertThat(table.path("heap_bytes").asLong())
                            .as(name)
                            .isCloseTo(NODE.tableFigure("shapes", name, "used_bytes"), withPercentage(20)));
            long usedBytes = NODE.tableFigure("shapes", name, "used_bytes");
            System.out.println(name + ": estimated " + table.path("heap_bytes") + " bytes, and uses " + usedBytes);
            totalBytes += usedBytes;
        }
        assertThat(estimate.path("size_bytes").asLong()).isGreaterThan(totalBytes * 4 / 3);
        assertThat(NODE.tryPmemtool("estimate", "shapes", "series").orFail())
                .containsPattern("shapes.series +0 bytes +\\d")
                .contains("Set `size: ", "other tables have in heaps");
        assertThat(NODE.tryPmemtool("estimate", "shapes", "absent").output()).contains("other than the node's tables");
    }

    @Test
    void theEstimateOfATableWithADamagedSSTableNamesTheFileAndGivesNoFigure() throws IOException {
        Blobs table = new Blobs(NODE, "damaged", "memtable = 'default'");
        table.put(0, 10, k -> 1000, 0);
        NODE.nodetool("flush", KEYSPACE, table.name);
        Path data = NODE.sstables(KEYSPACE, table.name).get(0);
        Folders.damage(data, Blobs.value(5, 1000));

        Script estimate = NODE.tryPmemtool("estimate", KEYSPACE, table.name);

        assertThat(estimate.status()).isOne();
        assertThat(estimate.output())
                .contains("Cannot sample ks.damaged", data.getFileName().toString())
                .doesNotContain("Set `size");
        NODE.cql().execute("DROP TABLE " + table);
    }

    private static void fill(Shape shape) {
        String table = "shapes." + shape.table();
        NODE.cql()
                .execute("CREATE TABLE " + table + " (" + shape.columns + ") WITH compaction ="
                        + " {'class': 'SizeTieredCompactionStrategy', 'enabled': false}");
        if (shape == Shape.INDEXED_SETS) {
            NODE.cql().execute("CREATE INDEX ON " + table + " (v) USING 'sai'");
        }
        PreparedStatement write = NODE.cql().session().prepare(shape.statement.formatted(table));
        List<CompletableFuture<AsyncResultSet>> pending = new ArrayList<>();
        for (int n = 1; n <= shape.writes; n++) {
            pending.add(NODE.cql()
                    .session()
                    .executeAsync(write.bind(shape.values.apply(n).toArray()))
                    .toCompletableFuture());
            if (n % 100 == 0 || shape == Shape.HUGE_ROWS) {
                pending.forEach(CompletableFuture::join);
                pending.clear();
            }
            if (shape == Shape.OVERWRITTEN_BLOBS && n % 300 == 0) {
                NODE.nodetool("flush", "shapes");
            }
        }
    }

    @Test
    void aTableThatOutgrewItsHeapReturnsAfterAResizeAndOneSpilledByHandStays() {
        Blobs byHand = new Blobs(NODE, "by_hand", "memtable = 'small'");
        byHand.put(0, 2, MEGABYTE, 0);
        NODE.spill(KEYSPACE, byHand.name);
        Blobs outgrown = new Blobs(NODE, "outgrown", "memtable = 'small'");
        outgrown.put(0, 50, MEGABYTE, 0);
        await().atMost(Duration.ofMinutes(1))
                .until(() -> NODE.tryPmemtool("status").orFail().contains("spilled, until it fits"));

        assertThat(NODE.tryPmemtool("resize", "1GiB").output()).contains("--configuration: pmem, small");
        assertThat(resize("40MiB").output()).contains("can only grow");
        assertThat(resize("7TiB").output()).contains("has room for a heap of");
        assertThat(resize("large").output()).contains("is not a size");
        assertThat(resize("80MiB").orFail()).contains("cassandra.yaml");
        await().during(Duration.ofSeconds(2))
                .until(() -> outgrown.figure("sstables") > 0 && outgrown.figure("absorb_remaining_bytes") == 0);
        resize("192 MiB").orFail();

        NODE.awaitAbsorbed(KEYSPACE, outgrown.name);
        assertThat(NODE.heapFigure("small", "capacity_bytes")).isEqualTo(192 << 20);
        assertThat(byHand.figure("sstables")).isOne();
        NODE.tryPmemtool("resize", "--configuration", "pmem", "2GiB").orFail();
        NODE.killAndStart();
        assertThat(NODE.heapFigure("pmem", "capacity_bytes")).isEqualTo(2L << 30);
        outgrown.assertHolds(0, 50, MEGABYTE);
    }

    private static Script resize(String size) {
        return NODE.tryPmemtool("resize", "--configuration", "small", size);
    }
}
