package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests that the background purge frees dead data without a command, and never makes a deleted row reappear. */
class MaintenanceTest {
    private static final int HEAP_BYTES = 64 << 20;
    private static final String NO_GRACE = "memtable = 'pmem' AND gc_grace_seconds = 0";
    private static final IntUnaryOperator SMALL = k -> 100;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        NODE.start("--pmem", "size=" + HEAP_BYTES, "--pmem", "when_full=reject")
                .cql()
                .createKeyspace(KEYSPACE);
    }

    @Test
    void expiredCellsGoAtOnceAndTombstonesWhenTheirGraceEnds() {
        Blobs table = new Blobs(NODE, "graced", "memtable = 'pmem'");
        table.put(0, 100, k -> 10_000, 1);
        table.delete(100, 200);
        table.put(200, 210, SMALL, 0);

        withinAMinute(() -> table.figure("used_bytes") < 100_000);
        assertThat(table.figure("partitions")).isEqualTo(210);

        NODE.cql().execute("ALTER TABLE " + table + " WITH gc_grace_seconds = 1");
        withinAMinute(() -> table.figure("partitions") == 10);
        table.assertHolds(200, 210, SMALL);
    }

    @Test
    void aDeletedRowStaysDeletedWhicheverTierHasTheTombstone() {
        Blobs tombstoneInHeap = new Blobs(NODE, "tombstone_in_heap", NO_GRACE);
        tombstoneInHeap.put(0, 10, SMALL, 0);
        NODE.spill(KEYSPACE, tombstoneInHeap.name);
        tombstoneInHeap.delete(0, 5);
        // These tombstones shadow no row. When they are gone, the purge has run.
        tombstoneInHeap.delete(1000, 1100);
        withinAMinute(() -> tombstoneInHeap.figure("partitions") < 20);

        Blobs rowInHeap = new Blobs(NODE, "row_in_heap", "memtable = 'pmem'");
        rowInHeap.delete(0, 5);
        NODE.spill(KEYSPACE, rowInHeap.name);
        for (int k = 0; k < 10; k++) {
            NODE.cql()
                    .execute(
                            "INSERT INTO " + rowInHeap + " (k, v) VALUES (?, ?) USING TIMESTAMP 1",
                            k,
                            Blobs.value(k, 100));
        }
        NODE.cql().execute("ALTER TABLE " + rowInHeap + " WITH gc_grace_seconds = 0");

        // The second pass follows a restart, so the node knows only those timestamp bounds that it stored in the heap.
        for (int life = 0; life < 2; life++) {
            NODE.nodetool("compact", KEYSPACE, tombstoneInHeap.name, rowInHeap.name);
            tombstoneInHeap.assertHolds(5, 10, SMALL);
            rowInHeap.assertHolds(5, 10, SMALL);
            if (life == 0) {
                NODE.killAndStart();
            }
        }
    }

    @Test
    void tenHeapsOfOverwritesDeletesAndExpiriesLeaveTheHeapAsItWas() {
        IntUnaryOperator sizeBytes = k -> 200 + Math.floorMod(k * 7919, 40_000);
        int batch = 200;
        Blobs table = new Blobs(NODE, "churned", NO_GRACE);
        table.put(0, batch, sizeBytes, 0);
        long steadyBytes = NODE.heapFigure("pmem", "used_bytes");

        int next = batch;
        for (long written = 0; written < 10L * HEAP_BYTES; written += 5L * batch * 20_000, next += 2 * batch) {
            table.put(next, next + batch, sizeBytes, 1);
            table.put(next + batch, next + 2 * batch, sizeBytes, 0);
            table.delete(next + batch, next + 2 * batch);
            for (int pass = 0; pass < 3; pass++) {
                table.put(0, batch, sizeBytes, 0);
            }
            // Waits, so that only a few rounds of rows await expiry, however fast this machine writes.
            withinAMinute(() -> table.figure("partitions") <= 8 * batch);
        }

        withinAMinute(() -> table.figure("partitions") == batch);
        assertThat(NODE.heapFigure("pmem", "used_bytes")).isLessThan(steadyBytes + steadyBytes / 100);
        table.assertHolds(0, batch, sizeBytes);
        NODE.cql().execute("DROP TABLE " + table);
    }

    @Test
    void sparsePagesComeBack() {
        Blobs kept = new Blobs(NODE, "sparse_kept", NO_GRACE);
        Blobs dropped = new Blobs(NODE, "sparse_dropped", NO_GRACE);
        long freeBytes = NODE.heapFigure("pmem", "free_bytes");
        for (int i = 0; i < 400; i++) {
            kept.put(2 * i, 2 * i + 2, k -> 3000, 0);
            dropped.put(20 * i, 20 * i + 20, k -> 3000, 0);
        }
        NODE.cql().execute("DROP TABLE " + dropped);

        // Nearly every page of the 26 MB also has a block of the kept table, so the drop alone empties few pages.
        withinAMinute(() -> NODE.heapFigure("pmem", "free_bytes") > freeBytes - 6_000_000);
        kept.assertHolds(0, 800, k -> 3000);
    }

    @Test
    void keyspacesThatComeAndGoStopNeitherTheListOfTablesNorThePurge() {
        Blobs table = new Blobs(NODE, "bystander", NO_GRACE);
        CompletableFuture<Void> churn = CompletableFuture.runAsync(() -> {
            for (int i = 0; i < 15; i++) {
                NODE.cql().createKeyspace("fleeting");
                NODE.cql().execute("DROP KEYSPACE fleeting");
            }
        });
        // Background work lists the tables in the same way as this query, but too seldom to coincide with a drop.
        while (!churn.isDone()) {
            assertThat(table.figure("partitions")).isZero();
        }
        churn.join();

        table.delete(0, 10);
        withinAMinute(() -> table.figure("partitions") == 0);
    }

    private static void withinAMinute(Callable<Boolean> condition) {
        await().atMost(Duration.ofMinutes(1)).pollDelay(Duration.ZERO).until(condition);
    }
}
