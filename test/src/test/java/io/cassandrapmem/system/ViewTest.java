package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.connection.ClosedConnectionException;
import com.datastax.oss.driver.api.core.servererrors.WriteFailureException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Tests that a view ends up with exactly the rows of its base table, whether the base write or the view write fails.
 * The heap {@code strict} is small, and rejects writes when it is full.
 */
class ViewTest {
    private static final int WRITERS = 8;
    private static final int FILLER_BYTES = 100_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        // The timeout is short, because on a single node each replay of the batch log waits for the whole write
        // timeout.
        NODE.start(
                "--set",
                "write_request_timeout=4s",
                "--jvm",
                "-Dcassandra.batchlog.replay_timeout_in_ms=0",
                "--set",
                """
                memtable={configurations: {strict: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                    {directory: %s/strict, size: 32MiB, durability: process, when_full: reject}}}}""".formatted(NODE.scratch()));
        NODE.cql().createKeyspace(KEYSPACE);
    }

    @Test
    void aBaseRowThatIsRefusedDoesNotReachTheView() {
        Blobs base = blobsWithAView("refused", "strict", "pmem");
        Blobs filler = fillTheStrictHeap("base_filler");

        assertThatThrownBy(() -> base.put(1, 2, k -> 10 * FILLER_BYTES, 0))
                .hasCauseInstanceOf(WriteFailureException.class);

        NODE.cql().execute("DROP TABLE " + filler);
        assertViewAgrees(base.name, "k, writetime(v)");
        base.assertHolds(0, 1, k -> 1);
    }

    @Test
    void aRowThatTheViewRefusedReachesItLaterAlsoThroughASpill() {
        Blobs base = blobsWithAView("owed", "pmem", "strict");
        Blobs filler = fillTheStrictHeap("view_filler");

        assertThatThrownBy(() -> base.put(1, 2, k -> 10 * FILLER_BYTES, 0))
                .hasCauseInstanceOf(WriteFailureException.class);
        NODE.spill(KEYSPACE, base.name);

        NODE.cql().execute("DROP TABLE " + filler);
        base.assertHolds(0, 2, k -> k == 0 ? 1 : 10 * FILLER_BYTES);
        assertViewAgrees(base.name, "k, writetime(v)");
    }

    @Test
    void killsUnderWritesLeaveTheViewEqualToItsBaseAndNoRecordBehind() {
        NODE.cql().execute("CREATE TABLE ks.killed (k int PRIMARY KEY, v int) WITH memtable = 'pmem'");
        NODE.cql().execute("""
                CREATE MATERIALIZED VIEW ks.killed_view AS SELECT * FROM ks.killed WHERE k IS NOT NULL AND v IS NOT NULL
                PRIMARY KEY (v, k) WITH memtable = 'pmem'""");
        AtomicInteger written = new AtomicInteger();
        for (int kill = 0; kill < (Boolean.getBoolean("soak") ? 20 : 2); kill++) {
            int enough = written.get() + 2000;
            List<CompletableFuture<Throwable>> writers = IntStream.range(0, WRITERS)
                    .mapToObj(writer -> writeUntilItFails(written))
                    .toList();
            await().atMost(Duration.ofMinutes(1)).until(() -> written.get() > enough);
            NODE.kill();
            assertThat(writers.stream().map(CompletableFuture::join))
                    .as("the writes that the kill cut off")
                    .anyMatch(ClosedConnectionException.class::isInstance);
            NODE.start();
            assertViewAgrees("killed", "k, v");
        }

        writeOne(written.incrementAndGet());
        NODE.stopAndStart();
        await().during(Duration.ofSeconds(2))
                .until(() -> NODE.cql().rows("SELECT id FROM system.batches").isEmpty());
    }

    private static CompletableFuture<Throwable> writeUntilItFails(AtomicInteger written) {
        return CompletableFuture.supplyAsync(
                () -> catchThrowable(() -> {
                    while (true) {
                        writeOne(written.incrementAndGet());
                    }
                }),
                task -> new Thread(task).start());
    }

    /** Moves one of a few rows to another partition of the view. */
    private static void writeOne(int number) {
        NODE.cql().execute("UPDATE ks.killed SET v = %d WHERE k = %d".formatted(number, number % 500));
    }

    /** Creates a table with a view, and writes row 0. */
    private static Blobs blobsWithAView(String name, String baseMemtable, String viewMemtable) {
        Blobs base = new Blobs(NODE, name, "memtable = '" + baseMemtable + "'");
        NODE.cql().execute("""
                CREATE MATERIALIZED VIEW %s_view AS SELECT * FROM %<s WHERE k IS NOT NULL PRIMARY KEY (k)
                WITH memtable = '%s'""".formatted(base, viewMemtable));
        await().atMost(Duration.ofMinutes(1))
                .until(() -> !NODE.cql()
                        .rows("SELECT * FROM system.built_views WHERE keyspace_name = 'ks' AND view_name = '" + name
                                + "_view'")
                        .isEmpty());
        base.put(0, 1, k -> 1, 0);
        return base;
    }

    private static Blobs fillTheStrictHeap(String name) {
        Blobs filler = new Blobs(NODE, name, "memtable = 'strict'");
        await().atMost(Duration.ofMinutes(1)).until(() -> NODE.heapFigure("strict", "used_bytes") < 5_000_000);
        assertThatThrownBy(() -> filler.put(0, 1000, k -> FILLER_BYTES, 0))
                .hasCauseInstanceOf(WriteFailureException.class);
        return filler;
    }

    private static void assertViewAgrees(String base, String columns) {
        await().atMost(Duration.ofMinutes(1)).untilAsserted(() -> {
            // Cassandra would replay the batch log by itself, but only after its ring delay.
            NODE.tryNodetool("replaybatchlog");
            assertThat(rowsOf(base + "_view", columns)).isEqualTo(rowsOf(base, columns));
        });
    }

    private static Set<String> rowsOf(String table, String columns) {
        return NODE.cql().rows("SELECT " + columns + " FROM ks." + table).stream()
                .map(row -> row.getObject(0) + " " + row.getObject(1))
                .collect(Collectors.toSet());
    }
}
