package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertAll;

import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.servererrors.QueryValidationException;
import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests operations that stock Cassandra performs on SSTables alone. Each result is checked at once, and many are
 * checked again after one SIGKILL that follows all the tests.
 */
class OperationsTest {
    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static final List<Executable> CHECKS_AFTER_KILL = new ArrayList<>();

    @BeforeAll
    static void start() {
        NODE.start().cql().createKeyspace(KEYSPACE);
    }

    @AfterAll
    static void allStillHoldsAfterAKill() {
        NODE.killAndStart();
        assertAll("after SIGKILL", CHECKS_AFTER_KILL);
    }

    @Test
    void truncateAndDropLeaveTheirSnapshots() {
        SampleTable table = SampleTable.loaded(NODE, "saved", Memtable.PMEM);
        List<SampleTable.Entry> truncated = table.entries();
        table.truncate();
        table.load();
        List<SampleTable.Entry> dropped = table.entries();
        table.drop();

        assertThat(restored(table, "truncated-[^/]*", "from_truncate")).containsExactlyInAnyOrderElementsOf(truncated);
        assertThat(restored(table, "dropped-[^/]*", "from_drop")).containsExactlyInAnyOrderElementsOf(dropped);
    }

    @Test
    void aSnapshotThatSkipsTheFlushHasEveryRowAndLeavesTheTableInTheHeap() {
        SampleTable table = SampleTable.loaded(NODE, "unflushed", Memtable.PMEM);
        NODE.nodetool("snapshot", "--skip-flush", "--tag", "quick", "--kt-list", table.toString());

        assertThat(restored(table, "quick", "from_quick")).containsExactlyInAnyOrderElementsOf(table.entries());
        NODE.awaitAbsorbed(KEYSPACE, table.name);
        assertThat(table.usage().getLong("partitions")).isEqualTo(table.partitions());
    }

    /**
     * Imports a snapshot into a new pmem table, waits until the table has absorbed the SSTables, and returns its rows.
     */
    private static List<SampleTable.Entry> restored(SampleTable table, String tag, String name) {
        List<Path> files = NODE.snapshotFiles(KEYSPACE, table.name, tag);
        assertThat(files).map(file -> file.getFileName().toString()).contains("manifest.json", "schema.cql");
        SampleTable restored = new SampleTable(NODE, name, Memtable.PMEM);
        NODE.nodetool(
                "import",
                "--copy-data",
                KEYSPACE,
                name,
                files.get(0).getParent().toString());
        NODE.awaitAbsorbed(KEYSPACE, name);
        return restored.select(restored.toString());
    }

    @Test
    void compactAndGarbagecollectFreeADroppedColumnAndForcecompactIgnoresTheGrace() {
        for (String command : List.of("compact", "garbagecollect")) {
            Blobs table = new Blobs(NODE, command + "ed", "memtable = 'pmem'");
            table.put(0, 100, k -> 10_000, 0);
            NODE.cql().execute("ALTER TABLE " + table + " DROP v");
            assertThat(table.figure("used_bytes")).isGreaterThan(1_000_000);
            NODE.nodetool(command, KEYSPACE, table.name);
            assertThat(table.figure("used_bytes")).isLessThan(20_000);
            assertThat(NODE.cql().rows("SELECT * FROM " + table)).hasSize(100);
        }
        Blobs table = new Blobs(NODE, "forced", "memtable = 'pmem'");
        table.delete(0, 10);
        NODE.nodetool("forcecompact", KEYSPACE, table.name, "3", "4");
        assertThat(table.figure("partitions")).isEqualTo(8);
    }

    @Test
    void sizesAndEstimatesAreWithinATenthOfTheTruth() {
        int partitions = 20_000;
        int valueBytes = 1000;
        Blobs table = new Blobs(NODE, "measured", "memtable = 'pmem'");
        table.put(0, partitions, k -> valueBytes, 0);
        NODE.nodetool("refreshsizeestimates");

        List<Row> ranges = NODE.cql()
                .rows(
                        "SELECT * FROM system.size_estimates WHERE keyspace_name = ? AND table_name = ?",
                        KEYSPACE,
                        table.name);
        assertThat(ranges.stream()
                        .mapToLong(range -> range.getLong("partitions_count"))
                        .sum())
                .isCloseTo(partitions, withinPercentage(10));
        assertThat(ranges)
                .filteredOn(range -> range.getLong("partitions_count") > 0)
                .allSatisfy(range ->
                        assertThat(range.getLong("mean_partition_size")).isCloseTo(valueBytes, withinPercentage(10)));
        await().atMost(Duration.ofMinutes(1))
                .pollDelay(Duration.ZERO)
                .untilAsserted(() -> assertThat(NODE.nodetool("tablestats", table.toString()))
                        .contains(
                                "Space used (live): " + table.figure("used_bytes"),
                                "Number of partitions (estimate): " + partitions));
        // The histogram reports a size as the upper bound of its bucket.
        assertThat(NODE.nodetool("tablehistograms", table.toString())).containsPattern("50%.* 1109 +1\\s");
        assertThat(NODE.nodetool("info")).containsPattern("Load +: 2\\d\\.\\d+ MiB");
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({"legacy, legacy_local_table", "sai, sai"})
    void anIndexFindsRowsFromBeforeAndAfterItsCreationAndRebuild(String name, String implementation) {
        SampleTable table = SampleTable.loaded(NODE, name, Memtable.PMEM);
        String index = name + "_colour";

        NODE.cql().execute("CREATE INDEX %s ON %s (colour) USING '%s'".formatted(index, table, implementation));
        awaitRow("system.\"IndexInfo\" WHERE table_name = ? AND index_name = ?", index);
        assertIndexed(table);
        table.load();
        assertIndexed(table);
        NODE.nodetool("rebuild_index", KEYSPACE, table.name, index);
        assertIndexed(table);
        table.load();
        checkNowAndAfterKill(() -> assertIndexed(table));
        checkNowAndAfterKill(table::assertIntact);
    }

    @Test
    void rebuildingAnIndexDoesNotFlushAStockTable() {
        SampleTable table = SampleTable.loaded(NODE, "stock_rebuilt", Memtable.STOCK);
        String index = table.name + "_colour";
        NODE.cql().execute("CREATE INDEX %s ON %s (colour) USING 'sai'".formatted(index, table));
        awaitRow("system.\"IndexInfo\" WHERE table_name = ? AND index_name = ?", index);
        table.load();
        List<Path> before = NODE.sstables(KEYSPACE, table.name);

        NODE.nodetool("rebuild_index", KEYSPACE, table.name, index);

        assertThat(NODE.sstables(KEYSPACE, table.name)).containsExactlyInAnyOrderElementsOf(before);
        assertIndexed(table);
    }

    @ParameterizedTest(name = "with the view on {0}")
    @CsvSource({"stock", "engine"})
    void aViewHasRowsFromBeforeAndAfterItsCreation(String store) {
        SampleTable table = SampleTable.loaded(NODE, "base_for_" + store, Memtable.PMEM);
        String name = "view_on_" + store;
        String view = KEYSPACE + "." + name;
        String memtable = store.equals("stock") ? Memtable.STOCK : Memtable.PMEM;

        NODE.cql().execute("""
                CREATE MATERIALIZED VIEW %s AS SELECT * FROM %s
                WHERE colour IS NOT NULL AND p IS NOT NULL AND c IS NOT NULL
                PRIMARY KEY (colour, p, c) WITH memtable = '%s'""".formatted(view, table, memtable));
        awaitRow("system.built_views WHERE keyspace_name = ? AND view_name = ?", name);
        table.assertFoundByColourIn(view);
        table.load();
        checkNowAndAfterKill(() -> table.assertFoundByColourIn(view));
        checkNowAndAfterKill(table::assertIntact);
    }

    @Test
    void aTableKeepsItsRowsWhenItMovesToTheEngine() {
        moveThrough(SampleTable.loaded(NODE, "arriving", Memtable.STOCK), Memtable.PMEM);
    }

    @Test
    void aTableKeepsItsRowsWhenItLeavesTheEngine() {
        moveThrough(SampleTable.loaded(NODE, "leaving", Memtable.PMEM), Memtable.STOCK);
    }

    @Test
    void aTableKeepsItsRowsWhenItLeavesAndReturns() {
        moveThrough(SampleTable.loaded(NODE, "returning", Memtable.PMEM), Memtable.STOCK, Memtable.PMEM);
    }

    @Test
    void aFlushStartsNoThreadForEachTable() throws IOException {
        int tables = Boolean.getBoolean("soak") ? 300 : 20;
        NODE.cql().createKeyspace("many");
        for (int number = 0; number < tables; number++) {
            new Blobs(NODE, "many", "t" + number, "memtable = 'pmem'").put(0, 1, k -> 10, 0);
        }
        try (Jmx jmx = new Jmx(NODE)) {
            jmx.storage("forceKeyspaceFlush", "many", new String[0]);
            assertThat(jmx.threadNames())
                    .filteredOn(name -> name.matches("Pmem.*|.*Flush.*"))
                    .hasSizeLessThan(tables);
        }
    }

    @Test
    void aSystemTableCannotMoveToTheEngine() {
        String query = "SELECT memtable FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?";
        for (String table : List.of("system.local", "system_auth.roles", "system_distributed.repair_history")) {
            assertThatThrownBy(() ->
                            NODE.cql().execute("ALTER TABLE %s WITH memtable = '%s'".formatted(table, Memtable.PMEM)))
                    .isInstanceOf(QueryValidationException.class)
                    .hasMessageContaining("system");
            assertThat(NODE.cql().rows(query, (Object[]) table.split("\\.")))
                    .singleElement()
                    .satisfies(row -> assertThat(row.getString(0)).isNotEqualTo(Memtable.PMEM));
        }
    }

    private static void moveThrough(SampleTable table, String... memtables) {
        for (String memtable : memtables) {
            NODE.cql().execute("ALTER TABLE " + table + " WITH memtable = '" + memtable + "'");
            assertThat(table.schema().getString("memtable")).isEqualTo(memtable);
            table.assertIntact();
            table.load();
        }
        checkNowAndAfterKill(table::assertIntact);
    }

    /**
     * Checks queries by the index. An index may fail queries while it is being opened, so a failed query is retried; a
     * wrong answer is not.
     */
    private static void assertIndexed(SampleTable table) {
        await().atMost(Duration.ofMinutes(2))
                .ignoreException(ReadFailureException.class)
                .until(() -> table.select(table + " WHERE colour = 0") != null);
        table.assertFoundByColourIn(table.toString());
    }

    private static void awaitRow(String source, String name) {
        await().atMost(Duration.ofMinutes(2))
                .until(() -> !NODE.cql()
                        .rows("SELECT * FROM " + source, KEYSPACE, name)
                        .isEmpty());
    }

    private static void checkNowAndAfterKill(Runnable check) {
        check.run();
        CHECKS_AFTER_KILL.add(check::run);
    }
}
