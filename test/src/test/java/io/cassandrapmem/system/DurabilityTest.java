package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;

import com.datastax.oss.driver.api.core.cql.Row;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests that the heap is a table's durable store: written rows stay there intact, and removed rows never return. */
class DurabilityTest {
    @AutoClose
    private static final Node NODE = new Node(Medium.FILE);

    @BeforeAll
    static void start() {
        NODE.start().cql().createKeyspace(KEYSPACE);
    }

    @Test
    void rowsLiveInTheHeapAloneThroughFlushDrainAndRestart() {
        SampleTable table = SampleTable.loaded(NODE, "resident", Memtable.PMEM);
        SampleTable control = SampleTable.loaded(NODE, "control", Memtable.STOCK);
        assertThat(NODE.commitLogContains(control.marker())).isTrue();
        assertInTheHeapAlone(table);

        NODE.nodetool("flush");
        assertThat(NODE.sstables(KEYSPACE, control.name)).isNotEmpty();
        assertInTheHeapAlone(table);
        table.load();
        table.assertIntact();

        NODE.nodetool("drain");
        assertInTheHeapAlone(table);
        NODE.stopAndStart();

        table.assertIntact();
        assertInTheHeapAlone(table);
        assertPartitionsCounted(table);
    }

    @Test
    void writesTruncationsAndDropsAllSurviveAKill() {
        SampleTable kept = SampleTable.loaded(NODE, "kept", Memtable.PMEM);
        SampleTable refilled = SampleTable.loaded(NODE, "refilled", Memtable.PMEM);
        SampleTable truncated = SampleTable.loaded(NODE, "truncated", Memtable.PMEM);
        SampleTable dropped = SampleTable.loaded(NODE, "dropped", Memtable.PMEM);
        SampleTable recreated = SampleTable.loaded(NODE, "recreated", Memtable.PMEM);
        kept.load();
        refilled.truncate();
        refilled.load();
        recreated.createAgain(recreated.drop());
        recreated.assertIntact();

        // DROP and TRUNCATE run concurrently, so that the kill comes immediately after both are acknowledged.
        CompletableFuture<UUID> drop = CompletableFuture.supplyAsync(dropped::drop);
        truncated.truncate();
        UUID droppedId = drop.join();
        NODE.killAndStart();

        assertThat(dropped.schema()).isNull();
        dropped.createAgain(droppedId);
        for (SampleTable table : List.of(kept, refilled, truncated, dropped, recreated)) {
            table.assertIntact();
            assertInTheHeapAlone(table);
            assertPartitionsCounted(table);
        }
    }

    /** With two rows the partition is packed; with thousands, the first and the last row are in different blocks. */
    @ParameterizedTest(name = "in a partition of {0} rows")
    @ValueSource(ints = {2, 2000})
    void aReaderNeverSeesHalfOfABatch(int rows) {
        Cql cql = NODE.cql();
        String table = KEYSPACE + ".isolated_" + rows;
        cql.execute("CREATE TABLE %s (p int, c int, v int, PRIMARY KEY (p, c)) WITH memtable = '%s'"
                .formatted(table, Memtable.PMEM));
        String set = "UPDATE " + table + " SET v = %d WHERE p = 0 AND c = %d; ";
        StringBuilder fill = new StringBuilder();
        for (int c = 0; c < rows; c++) {
            fill.append(set.formatted(0, c));
        }
        cql.execute("BEGIN BATCH " + fill + "APPLY BATCH");

        AtomicInteger changesSeen = new AtomicInteger();
        CompletableFuture<Void> reader = CompletableFuture.runAsync(() -> {
            List<String> restrictions = List.of(
                    "WHERE p = 0 AND c IN (0, " + (rows - 1) + ")", "WHERE p = 0", "WHERE p = 0 ORDER BY c DESC", "");
            for (int read = 0, previous = 0; changesSeen.get() < 300; read++) {
                String query = "SELECT v FROM " + table + " " + restrictions.get(read % restrictions.size());
                List<Row> answer = cql.rows(query);
                int first = answer.get(0).getInt(0);
                assertThat(answer.get(answer.size() - 1).getInt(0)).as(query).isEqualTo(first);
                assertThat(first).as(query).isGreaterThanOrEqualTo(previous);
                changesSeen.addAndGet(first == previous ? 0 : 1);
                previous = first;
            }
        });
        for (int v = 1; !reader.isDone(); v++) {
            cql.execute("BEGIN BATCH " + set.formatted(v, 0) + set.formatted(v, rows - 1) + "APPLY BATCH");
            assertThat(v)
                    .as("batches written while the reader saw %s", changesSeen)
                    .isLessThan(1_000_000);
        }
        reader.join();
    }

    @Test
    void theHeapDescribesItself() {
        SampleTable table = SampleTable.loaded(NODE, "described", Memtable.PMEM);

        List<Row> heaps = NODE.cql().rows("SELECT * FROM system_pmem.heaps");

        assertThat(heaps).hasSize(1);
        Row heap = heaps.get(0);
        assertThat(heap.getString("name")).isNotBlank();
        assertThat(heap.getString("directory")).isEqualTo(NODE.heap().toString());
        assertThat(heap.getString("medium")).isEqualTo("file");
        assertThat(heap.getString("durability")).isEqualTo("power");
        assertThat(heap.getLong("capacity_bytes")).isEqualTo(1L << 30);
        assertThat(heap.getLong("open_millis")).isNotNegative();
        long payloadBytes = (long) table.entries().size() * table.marker().length();
        assertThat(table.usage().getLong("used_bytes")).isGreaterThan(payloadBytes);
        assertThat(heap.getLong("used_bytes")).isBetween(payloadBytes, 1L << 30);
    }

    private static void assertInTheHeapAlone(SampleTable table) {
        assertThat(NODE.sstables(KEYSPACE, table.name)).isEmpty();
        assertThat(NODE.commitLogContains(table.marker()))
                .as("%s is in the commit log", table)
                .isFalse();
    }

    /** Checks the partition count in {@code system_pmem.tables}, which need not list an empty table. */
    private static void assertPartitionsCounted(SampleTable table) {
        Row usage = table.usage();
        assertThat(usage == null ? 0 : usage.getLong("partitions"))
                .as("the partitions of %s", table)
                .isEqualTo(table.partitions());
    }
}
