package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.servererrors.QueryValidationException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * Moves a table into the heap and out again, with a SIGKILL in the middle of each move. The last test restarts the node
 * as plain Cassandra.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class AdoptionTest {
    private static final int ROWS = 2000;
    private static final IntUnaryOperator SIZE = k -> 25_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.FILE);

    private static Blobs table;
    /** Rows with a lower key have been deleted. */
    private static int firstRow;
    /** Rows with this key or a higher key have not been written. */
    private static int endRow = ROWS;

    @BeforeAll
    static void start() {
        // The throttle makes an absorb slow enough for the test to kill the node during the absorb.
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
        killWhileWriting(() -> alterUntilKilled(Memtable.PMEM), scale -> {
            alter(Memtable.STOCK);
            await().atMost(Duration.ofMinutes(1)).until(() -> !isWritingAnSSTable());
            addRows(scale);
        });
        deleteSome();
        NODE.killDuring(
                () -> await().atMost(Duration.ofMinutes(5)).until(() -> !NODE.isRunning() || !hasSSTables()),
                () -> NODE.isBusyWith(table.name, "compaction"),
                AdoptionTest::hasSSTables,
                scale -> {
                    addRows(scale);
                    alterUntilKilled(Memtable.STOCK);
                    alter(Memtable.PMEM);
                });
        stopThrottling();
        assertInTheHeapAlone();
    }

    @Test
    @Order(2)
    void inASpillWhoseRowsOnlyAnAbsorbBringsBack() {
        killWhileWriting(() -> NODE.tryPmemtool("spill", KEYSPACE, table.name), scale -> {
            stopThrottling();
            NODE.tryPmemtool("absorb", KEYSPACE, table.name).orFail();
            addRows(scale);
        });
        stopThrottling();
        table.assertHolds(firstRow, endRow, SIZE);
        NODE.spill(KEYSPACE, table.name);
        deleteSome();
        await().during(Duration.ofSeconds(2))
                .until(() -> table.figure("partitions") <= 10 && !NODE.isBusyWith(table.name, "compaction"));
        table.assertHolds(firstRow, endRow, SIZE);

        NODE.tryPmemtool("absorb", KEYSPACE, table.name).orFail();
        assertInTheHeapAlone();
    }

    @Test
    @Order(3)
    void inAnAlterFromTheEngine() {
        deleteSome();
        killWhileWriting(() -> alterUntilKilled(Memtable.STOCK), scale -> {
            stopThrottling();
            alter(Memtable.PMEM);
            NODE.awaitAbsorbed(KEYSPACE, table.name);
            addRows(scale);
        });
        stopThrottling();
        await().atMost(Duration.ofMinutes(1))
                .until(() -> NODE.heapFigure("pmem", "used_bytes") < Node.EMPTY_HEAP_BYTES && !isWritingAnSSTable());
        table.assertHolds(firstRow, endRow, SIZE);
    }

    @Test
    @Order(4)
    void aSnapshotTakenUnderWritesRestoresOnPlainCassandra() {
        Ledger ledger = new Ledger(NODE.cql(), "ks.ledger", "memtable = 'pmem'", 1);
        ledger.startWriting(NODE.cql(), Duration.ZERO);
        ledger.awaitWrites(2000);
        Map<Integer, Integer> floors = ledger.floors();
        NODE.nodetool("snapshot", "--tag", "backup", "--kt-list", ledger.table);
        // Moves the table out of the heap, in, and out again, while the writers keep running.
        for (String memtable : List.of(Memtable.STOCK, Memtable.PMEM, Memtable.STOCK)) {
            NODE.cql().execute("ALTER TABLE ks.ledger WITH memtable = '" + memtable + "'");
            ledger.awaitWrites(500);
        }
        assertThat(ledger.stopWriting()).isEmpty();
        NODE.stop();

        NODE.start("--stock");
        ledger.assertHeldBy(NODE.cql(), ConsistencyLevel.ONE);
        table.assertHolds(firstRow, endRow, SIZE);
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
        await().atMost(Duration.ofMinutes(1)).until(() -> table.figure("partitions") == endRow - firstRow);
        table.assertHolds(firstRow, endRow, SIZE);
    }

    private static void deleteSome() {
        table.delete(firstRow, firstRow + 10);
        firstRow += 10;
    }

    /** Rewrites all live rows, and adds rows until the keys reach {@code scale} times the initial number of rows. */
    private static void addRows(int scale) {
        endRow = Math.max(endRow, scale * ROWS);
        table.put(firstRow, endRow, SIZE, 0);
    }

    /** Removes the limit on compaction throughput until the node's next start. */
    private static void stopThrottling() {
        NODE.nodetool("setcompactionthroughput", "0");
    }

    private static void killWhileWriting(Runnable work, IntConsumer enlarge) {
        NODE.killDuring(work, AdoptionTest::isWritingAnSSTable, AdoptionTest::hasAnUnfinishedSSTable, enlarge);
    }

    private static void alter(String memtable) {
        NODE.cql().execute("ALTER TABLE " + table + " WITH memtable = '" + memtable + "'");
    }

    private static void alterUntilKilled(String memtable) {
        int before = NODE.sstables(KEYSPACE, table.name).size();
        Throwable failure = catchThrowable(() -> alter(memtable));
        assertThat(failure instanceof QueryValidationException)
                .as("refused: %s", failure)
                .isFalse();
        // The flush goes on after the statement has returned.
        await().atMost(Duration.ofMinutes(1))
                .until(() -> !NODE.isRunning()
                        || (NODE.sstables(KEYSPACE, table.name).size() > before && !isWritingAnSSTable()));
    }

    private static boolean hasSSTables() {
        return !NODE.sstables(KEYSPACE, table.name).isEmpty();
    }

    /** Whether a draft or an uncommitted transaction log exists. A log stays on disk briefly after its commit. */
    private static boolean hasAnUnfinishedSSTable() {
        return NODE.files(KEYSPACE, table.name).stream()
                .anyMatch(file -> isDraft(file) || (isLog(file) && !Folders.contains(file, "COMMIT")));
    }

    private static boolean isWritingAnSSTable() {
        return NODE.files(KEYSPACE, table.name).stream().anyMatch(file -> isDraft(file) || isLog(file));
    }

    /** Whether the file is in a draft folder, into which a spill writes. */
    private static boolean isDraft(Path file) {
        return file.toString().contains("/pmem-draft-");
    }

    /** Whether the file is the transaction log of a flush or a compaction. */
    private static boolean isLog(Path file) {
        return file.toString().endsWith(".log");
    }
}
