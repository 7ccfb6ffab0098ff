package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.servererrors.WriteFailureException;
import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests one node with small heaps. When full, {@code strict} rejects writes, and the others spill. */
class FullHeapTest {
    private static final int MEGABYTE = 1_000_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        NODE.start("--pmem", "size=48MiB", "--set", """
                memtable={configurations: {strict: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                    {directory: %s/strict, size: 48MiB, durability: process, when_full: reject}},
                    dense: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                    {directory: %<s/dense, size: 48MiB, durability: process}}}}""".formatted(NODE.scratch()));
        NODE.cql().createKeyspace(KEYSPACE);
    }

    @Test
    void underSpillNoWriteFailsAndSmallTablesStay() {
        IntUnaryOperator mixed = k -> k % 500 == 0 ? 4 * MEGABYTE : k % 50 == 0 ? MEGABYTE / 5 : 100 + k % 9000;
        Blobs small = new Blobs(NODE, "small", "memtable = 'pmem'");
        Blobs large = new Blobs(NODE, "large", "memtable = 'pmem'");
        small.put(0, 100, k -> 100, 0);

        large.put(0, 12_000, mixed, 0);

        assertThat(NODE.log())
                .containsSubsequence(NODE.heap() + " has", "of ks.large move to SSTables")
                .doesNotContain("ks.large was refused");
        assertThat(small.figure("partitions")).isEqualTo(100);
        NODE.killAndStart();
        large.assertHolds(0, 12_000, mixed);
        small.assertHolds(0, 100, k -> 100);
    }

    @Test
    void underRejectAWriteFailsWholeAndEveryWayOfMakingRoomWorks() {
        IntUnaryOperator size = k -> 20_000;
        Blobs dropped = new Blobs(NODE, "dropped", "memtable = 'strict'");
        Blobs truncated = new Blobs(NODE, "truncated", "memtable = 'strict'");
        Blobs table = new Blobs(NODE, "filled", "memtable = 'strict'");
        dropped.put(0, 200, size, 0);
        truncated.put(0, 200, size, 0);
        int rows = fill(table, 0, size);

        assertThatThrownBy(() -> table.put(0, 1, k -> 5 * MEGABYTE, 0)).hasCauseInstanceOf(WriteFailureException.class);
        table.assertHolds(0, rows, size);
        assertThat(NODE.log())
                .containsPattern(
                        "A write of \\d+ bytes to ks.filled was refused.*is full: blocks take \\d+ of its \\d+ bytes");
        await().until(() -> NODE.log().contains("strict is filling up"));
        assertThat(NODE.log())
                .as("no refusal is logged with a stack trace")
                .doesNotContainPattern("was refused.*\\n\\tat ");
        assertThat(takesWrites()).isFalse();
        assertThat(NODE.heapFigure("strict", "refused_writes")).isEqualTo(2);
        assertThat(NODE.tryPmemtool("status").orFail()).contains("TAKES NO WRITES: it is full");

        table.delete(0, 200);
        await().until(FullHeapTest::takesWrites);
        rows = refill(table, rows, size);
        NODE.cql().execute("TRUNCATE " + truncated);
        rows = refill(table, rows, size);
        NODE.cql().execute("DROP TABLE " + dropped);
        rows = refill(table, rows, size);
        table.assertHolds(200, rows, size);
        assertThat(NODE.sstables(KEYSPACE, table.name)).isEmpty();
    }

    @Test
    void anAbsorbThatCannotFitSaysWhatItNeedsAndLeavesTheTableSpilled() {
        Blobs table = new Blobs(NODE, "outgrown", "memtable = 'pmem'");
        table.put(0, 60, k -> MEGABYTE, 0);
        NODE.spill(KEYSPACE, table.name);
        NODE.nodetool("compact", KEYSPACE, table.name);

        Script absorb = NODE.tryPmemtool("absorb", KEYSPACE, table.name);
        assertThat(absorb.succeeded()).isFalse();
        assertThat(NODE.tryPmemtool("status").orFail())
                .doesNotContain("absorbing")
                .containsPattern(
                        "absorb of ks.outgrown, stuck: its SSTables need about 7\\d.* MiB, and the heap can spare ");
        assertThat(NODE.cql()
                        .execute(
                                "SELECT * FROM system_pmem.tables WHERE keyspace_name = 'ks' AND table_name = 'outgrown'")
                        .one())
                .matches(row -> row.getBoolean("spilled") && row.getInt("failed_jobs") == 1);

        NODE.cql().execute("ALTER TABLE " + table + " WITH memtable = 'default'");
        NODE.nodetool("flush", KEYSPACE);
        assertThat(NODE.cql()
                        .execute("ALTER TABLE " + table + " WITH memtable = 'pmem'")
                        .getExecutionInfo()
                        .getWarnings())
                .singleElement()
                .asString()
                .contains("ks.outgrown does not fit in its heap");
        table.assertHolds(0, 60, k -> MEGABYTE);
        NODE.cql().execute("DROP TABLE " + table);
    }

    @Test
    void aTableThatFitsOnlyCompressedIsAbsorbed() {
        String table = KEYSPACE + ".documents";
        IntFunction<String> documents = k ->
                IntStream.range(k, k + 100).mapToObj(CompressionTest::document).collect(Collectors.joining());
        NODE.cql().execute("CREATE TABLE " + table + " (k int PRIMARY KEY, v text)");
        IntStream.range(0, 800)
                .forEach(k ->
                        NODE.cql().execute("INSERT INTO " + table + " (k, v) VALUES (?, ?)", k, documents.apply(k)));
        NODE.nodetool("flush", KEYSPACE);

        assertThat(NODE.cql()
                        .execute("ALTER TABLE " + table + " WITH memtable = 'dense'")
                        .getExecutionInfo()
                        .getWarnings())
                .isEmpty();

        await().atMost(Duration.ofMinutes(2)).until(() -> NODE.tableFigure(KEYSPACE, "documents", "partitions") == 800);
        assertThat(NODE.tableFigure(KEYSPACE, "documents", "raw_bytes"))
                .isGreaterThan(NODE.heapFigure("dense", "capacity_bytes"));
        assertThat(NODE.cql().execute("SELECT k, v FROM " + table))
                .hasSize(800)
                .allMatch(row -> documents.apply(row.getInt(0)).equals(row.getString(1)));
        NODE.cql().execute("DROP TABLE " + table);
    }

    private static boolean takesWrites() {
        return NODE.cql()
                .execute("SELECT takes_writes FROM system_pmem.heaps WHERE name = 'strict'")
                .one()
                .getBoolean(0);
    }

    /**
     * Fills the heap again after 200 rows were removed, and waits until at least 180 new rows have fitted. Returns the
     * first key that is not written.
     */
    private static int refill(Blobs table, int rows, IntUnaryOperator size) {
        int[] end = {rows};
        await().atMost(Duration.ofMinutes(1))
                .pollInterval(Duration.ofMillis(500))
                .until(() -> {
                    end[0] = fill(table, end[0], size);
                    return end[0] >= rows + 180;
                });
        return end[0];
    }

    /** Writes rows until the heap refuses a write, and returns the key of the refused row. */
    private static int fill(Blobs table, int from, IntUnaryOperator size) {
        for (int k = from; ; k++) {
            try {
                table.put(k, k + 1, size, 0);
            } catch (CompletionException e) {
                assertThat(e).hasCauseInstanceOf(WriteFailureException.class);
                return k;
            }
        }
    }
}
