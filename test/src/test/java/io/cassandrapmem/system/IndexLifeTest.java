package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BatchStatementBuilder;
import com.datastax.oss.driver.api.core.cql.BatchType;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests indexes beyond ordinary queries: a crash during a build, a snapshot, and kinds that a heap cannot store. */
class IndexLifeTest {
    private static final int COLOURS = 7;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        NODE.start("--set", "sasi_indexes_enabled=true", "--set", "memtable_heap_space=16MiB")
                .cql()
                .createKeyspace(KEYSPACE);
    }

    @Test
    void aBuildThatAKillCutsOffIsDoneAgainAndNeverServedInPart() {
        int rows = 210_000;
        AtomicInteger scale = new AtomicInteger(1);
        Supplier<String> table = () -> "building_" + scale;
        BooleanSupplier isBuilt = () -> NODE.log().contains("[" + table.get() + "_colour_idx] became queryable");
        fill(table.get(), rows);
        createIndex(table.get(), "sai");

        NODE.killDuring(
                () -> await().atMost(Duration.ofMinutes(2)).until(() -> !NODE.isRunning() || isBuilt.getAsBoolean()),
                () -> NODE.isBusyWith(table.get(), "secondary index build"),
                () -> !isBuilt.getAsBoolean(),
                larger -> {
                    NODE.cql().execute("DROP TABLE ks." + table.get());
                    scale.set(larger);
                    fill(table.get(), larger * rows);
                    createIndex(table.get(), "sai");
                });

        assertThat(firstCount(table.get())).isEqualTo(scale.get() * rows / COLOURS);
        assertThat(NODE.sstables(KEYSPACE, table.get())).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"sai", "legacy_local_table"})
    void aSnapshotBringsItsRowsIntoAnotherTablesIndex(String kind) {
        String source = kind + "_from";
        String target = kind + "_to";
        fill(source, 700);
        fill(target, 0);
        createIndex(source, kind);
        createIndex(target, kind);
        assertThat(firstCount(source)).isEqualTo(100);
        assertThat(firstCount(target)).isZero();

        NODE.nodetool("snapshot", "--tag", source, "--kt-list", KEYSPACE + "." + source);
        Path snapshot = NODE.snapshotFiles(KEYSPACE, source, source).get(0).getParent();
        NODE.nodetool("import", "--copy-data", KEYSPACE, target, snapshot.toString());

        assertThat(firstCount(target)).isEqualTo(100);
        NODE.awaitAbsorbed(KEYSPACE, target);
        assertThat(firstCount(target)).isEqualTo(100);
    }

    @Test
    void aVectorIndexKeepsItsTableInSSTablesUntilItIsDropped() {
        Cql cql = NODE.cql();
        cql.execute("CREATE TABLE ks.points (k int PRIMARY KEY, v vector<float, 2>) WITH memtable = 'pmem'");
        IntStream.range(0, 20)
                .forEach(k -> cql.execute("INSERT INTO ks.points (k, v) VALUES (%d, [%<d, 1])".formatted(k)));

        cql.execute(
                "CREATE INDEX nearest ON ks.points (v) USING 'sai' WITH OPTIONS = {'similarity_function': 'euclidean'}");
        cql.execute("INSERT INTO ks.points (k, v) VALUES (100, [7.1, 1])");

        assertThat(firstAnswer("SELECT k FROM ks.points ORDER BY v ANN OF [7.2, 1] LIMIT 3"))
                .map(row -> row.getInt(0))
                .containsExactly(100, 7, 8);
        assertThat(reasonFor("points")).contains("nearest");
        assertThat(NODE.log()).contains("ks.points is kept in SSTables");

        cql.execute("DROP INDEX ks.nearest");
        await().atMost(Duration.ofMinutes(1)).until(() -> NODE.tableFigure(KEYSPACE, "points", "partitions") == 21);
        assertThat(reasonFor("points")).isNull();
    }

    @Test
    void aLegacyIndexOverSSTablesMayBeLargerThanTheMemtablePool() {
        fill("spilled", 140_000);
        NODE.spill(KEYSPACE, "spilled");
        createIndex("spilled", "legacy_local_table");

        assertThat(firstCount("spilled")).isEqualTo(20_000);
    }

    @Test
    void aRangeQueryMissesNoRowThatMovesWithinTheRange() {
        fill("moving", 700);
        createIndex("moving", "sai");
        firstCount("moving");
        PreparedStatement update =
                NODE.cql().session().prepare("UPDATE ks.moving SET colour = ? WHERE k = ? AND c = ?");
        CompletableFuture<Void> reader = CompletableFuture.runAsync(() -> IntStream.range(0, 100)
                .forEach(read -> assertThat(NODE.cql().rows("SELECT k FROM ks.moving WHERE colour >= 0"))
                        .hasSize(700)));
        Random random = new Random(1);
        while (!reader.isDone()) {
            NODE.cql().session().execute(update.bind(random.nextInt(1000), random.nextInt(10), random.nextInt(70)));
        }
        reader.join();
    }

    @Test
    void aLegacyIndexTakesAFieldThatItsTypeHasGained() {
        Cql cql = NODE.cql();
        cql.execute("CREATE TYPE ks.pair (a int)");
        cql.execute(
                "CREATE TABLE ks.typed (k int, c frozen<pair>, colour frozen<pair>, PRIMARY KEY (k, c)) WITH memtable = 'pmem'");
        createIndex("typed", "legacy_local_table");
        cql.execute("INSERT INTO ks.typed (k, c, colour) VALUES (1, {a: 1}, {a: 1})");
        cql.execute("ALTER TYPE ks.pair ADD b int");
        cql.execute("INSERT INTO ks.typed (k, c, colour) VALUES (2, {a: 1, b: 2}, {a: 2, b: 2})");

        // Until a restart, Cassandra's index search compares values by the old type, and treats an entry with the new
        // field as stale.
        NODE.killAndStart();
        assertThat(firstAnswer("SELECT k FROM ks.typed WHERE colour = {a: 2, b: 2}"))
                .map(row -> row.getInt(0))
                .containsExactly(2);
    }

    @Test
    void aSasiIndexKeepsItsTableInSSTables() {
        fill("sasi", 700);
        NODE.cql()
                .execute(
                        "CREATE CUSTOM INDEX by_sasi ON ks.sasi (colour) USING 'org.apache.cassandra.index.sasi.SASIIndex'");

        assertThat(firstCount("sasi")).isEqualTo(100);
        assertThat(reasonFor("sasi")).contains("by_sasi");
    }

    private static void fill(String table, int rows) {
        NODE.cql()
                .execute("CREATE TABLE ks." + table
                        + " (k int, c int, colour int, PRIMARY KEY (k, c)) WITH memtable = 'pmem'");
        PreparedStatement insert =
                NODE.cql().session().prepare("INSERT INTO ks." + table + " (k, c, colour) VALUES (?, ?, ?)");
        for (int k = 0; k < rows / 70; k++) {
            BatchStatementBuilder batch = BatchStatement.builder(BatchType.UNLOGGED);
            for (int c = 0; c < 70; c++) {
                batch.addStatement(insert.bind(k, c, c % COLOURS));
            }
            NODE.cql().session().execute(batch.build());
        }
    }

    private static void createIndex(String table, String kind) {
        NODE.cql().execute("CREATE INDEX ON ks." + table + " (colour) USING '" + kind + "'");
    }

    private static long firstCount(String table) {
        return firstAnswer("SELECT k FROM ks." + table + " WHERE colour = 3").size();
    }

    /** Retries a query until it succeeds, because an index refuses queries during its build. */
    private static List<Row> firstAnswer(String query) {
        return await().atMost(Duration.ofMinutes(2))
                .pollDelay(Duration.ZERO)
                .ignoreException(ReadFailureException.class)
                .until(() -> NODE.cql().rows(query), Objects::nonNull);
    }

    private static String reasonFor(String table) {
        return NODE.cql()
                .execute(
                        "SELECT kept_in_sstables_because FROM system_pmem.tables WHERE keyspace_name = ? AND table_name = ?",
                        KEYSPACE,
                        table)
                .one()
                .getString(0);
    }
}
