package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.servererrors.QueryValidationException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** A table's way into the heap and out again, with a SIGKILL in the middle of each move. The last step leaves the engine. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class AdoptionTest {
    private static final int ROWS = 2000;
    private static final IntUnaryOperator SIZE = k -> 25_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.FILE);

    private static Blobs table;
    /** The rows before this have been deleted. */
    private static int firstRow;

    @BeforeAll
    static void start() {
        // Slow enough for an absorb to be caught in the act.
        NODE.start("--set", "compaction_throughput=1MiB/s").cql().createKeyspace(KEYSPACE);
        table = new Blobs(NODE, "moved", "memtable = 'skiplist' AND gc_grace_seconds = 0");
        table.put(0, ROWS / 2, SIZE, 0);
        NODE.nodetool("flush", KEYSPACE);
        table.put(ROWS / 2, ROWS, SIZE, 0);
    }

    @Test
    @Order(1)
    void inAnAlterToTheEngineAndInTheAbsorbThatFollows() {
        deleteSome();
        NODE.killDuring(() -> alterUntilKilled(Memtable.PMEM), AdoptionTest::isWritingAnSSTable);
        deleteSome();
        await().atMost(Duration.ofMinutes(1)).until(() -> NODE.isBusyWith(table.name, "compaction"));
        NODE.kill();
        NODE.start("--set", "compaction_throughput=0MiB/s");
        assertInTheHeapAlone();
    }

    @Test
    @Order(2)
    void inASpillWhoseRowsOnlyAnAbsorbBringsBack() {
        NODE.killDuring(() -> NODE.tryPmemtool("spill", KEYSPACE, table.name), AdoptionTest::isWritingAnSSTable);
        table.assertHolds(firstRow, ROWS, SIZE);
        NODE.spill(KEYSPACE, table.name);
        deleteSome();
        await().during(Duration.ofSeconds(2))
                .until(() -> table.figure("partitions") <= 10 && !NODE.isBusyWith(table.name, "compaction"));
        table.assertHolds(firstRow, ROWS, SIZE);

        NODE.tryPmemtool("absorb", KEYSPACE, table.name).orFail();
        assertInTheHeapAlone();
    }

    @Test
    @Order(3)
    void inAnAlterFromTheEngine() {
        deleteSome();
        NODE.killDuring(() -> alterUntilKilled(Memtable.STOCK), AdoptionTest::isWritingAnSSTable);
        await().atMost(Duration.ofMinutes(1))
                .until(() -> NODE.heapFigure("pmem", "used_bytes") < Node.EMPTY_HEAP_BYTES && !isWritingAnSSTable());
        table.assertHolds(firstRow, ROWS, SIZE);
    }

    @Test
    @Order(4)
    void aSnapshotTakenUnderWritesRestoresOnPlainCassandra() {
        Ledger ledger = new Ledger(NODE.cql(), "ks.ledger", "memtable = 'pmem'", 1);
        ledger.startWriting(NODE.cql(), Duration.ZERO);
        ledger.awaitWrites(2000);
        Map<Integer, Integer> floors = ledger.floors();
        NODE.nodetool("snapshot", "--tag", "backup", "--kt-list", ledger.table);
        // Both ways, under the same writes.
        for (String memtable : List.of(Memtable.STOCK, Memtable.PMEM, Memtable.STOCK)) {
            NODE.cql().execute("ALTER TABLE ks.ledger WITH memtable = '" + memtable + "'");
            ledger.awaitWrites(500);
        }
        assertThat(ledger.stopWriting()).isEmpty();
        NODE.stop();

        NODE.start("--stock");
        ledger.assertHeldBy(NODE.cql(), ConsistencyLevel.ONE);
        table.assertHolds(firstRow, ROWS, SIZE);
        Ledger restored = new Ledger(NODE.cql(), "ks.restored", "memtable = 'skiplist'", 1);
        NODE.nodetool(
                "import",
                "--copy-data",
                "--extended-verify",
                KEYSPACE,
                "restored",
                NODE.snapshotFiles(KEYSPACE, "ledger", "backup")
                        .get(0)
                        .getParent()
                        .toString());
        assertThat(Ledger.versionsIn(NODE.cql(), restored.table, ConsistencyLevel.ONE))
                .hasSizeGreaterThan(floors.size() / 2)
                .allSatisfy((partition, version) -> assertThat(version).isGreaterThanOrEqualTo(floors.get(partition)));
    }

    private static void assertInTheHeapAlone() {
        NODE.awaitAbsorbed(KEYSPACE, table.name);
        await().atMost(Duration.ofMinutes(1)).until(() -> table.figure("partitions") == ROWS - firstRow);
        table.assertHolds(firstRow, ROWS, SIZE);
    }

    private static void deleteSome() {
        table.delete(firstRow, firstRow + 10);
        firstRow += 10;
    }

    private static void alterUntilKilled(String memtable) {
        int before = NODE.sstables(KEYSPACE, table.name).size();
        Throwable failure = catchThrowable(
                () -> NODE.cql().execute("ALTER TABLE " + table + " WITH memtable = '" + memtable + "'"));
        assertThat(failure instanceof QueryValidationException)
                .as("refused: %s", failure)
                .isFalse();
        // The flush goes on after the statement has returned.
        await().atMost(Duration.ofMinutes(1))
                .until(() -> !NODE.isRunning()
                        || (NODE.sstables(KEYSPACE, table.name).size() > before && !isWritingAnSSTable()));
    }

    /** While one is written, its transaction has a log. */
    private static boolean isWritingAnSSTable() {
        return NODE.files(KEYSPACE, table.name).stream()
                .anyMatch(file -> file.toString().endsWith(".log"));
    }
}
