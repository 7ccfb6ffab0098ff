package io.cassandrapmem.system;

import static io.cassandrapmem.system.FaultPoints.eventually;
import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.DriverException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests one node on real file systems that are filled and freed: two for data directories, and one for a heap. Another
 * heap shares its file system with the first data directory.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class FullDiskTest {
    private static final boolean SOAK = Boolean.getBoolean("soak");
    private static final int ROW_BYTES = 100_000;
    private static final IntUnaryOperator ROW = k -> ROW_BYTES;
    private static final int MIB = 1 << 20;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @AutoClose
    private static SmallDisks disks;

    private static Path first;
    private static Path second;
    private static Path heapDisk;
    /**
     * The file system of the engine's records. The records are stored beside the system keyspaces, but get their own
     * file system: a flush of a system table to a full disk would trigger the disk failure policy.
     */
    private static Path records;

    @AutoClose
    private Jmx jmx = new Jmx(NODE);

    @BeforeAll
    static void start() throws IOException {
        disks = new SmallDisks(NODE);
        Path data = NODE.directory().resolve("data");
        Path other = NODE.directory().resolve("data2");
        first = disks.mount(data, 400);
        second = disks.mount(other, 400);
        heapDisk = disks.mount(NODE.scratch().resolve("heap-disk"), 400);
        records = disks.mount(NODE.directory().resolve("system/pmem-heaps"), 16);
        NODE.start(
                "--set", "data_file_directories=[" + data + ", " + other + "]",
                "--set", "local_system_data_file_directory=" + NODE.directory().resolve("system"),
                "--set", "disk_failure_policy=stop",
                "--set", "min_free_space_per_drive=5MiB",
                "--set", "write_request_timeout=10s",
                "--pmem", "size=48MiB",
                "--set", """
                memtable={configurations: {
                  growing: {class_name: io.cassandrapmem.PmemMemtable, parameters: {directory: %s/heap-disk/heap, size: 1GiB, durability: process}},
                  copied: {class_name: io.cassandrapmem.PmemMemtable, parameters: {directory: %s/copied, size: 48MiB, disk_copy: true}},
                  sharing: {class_name: io.cassandrapmem.PmemMemtable, parameters: {directory: %s/pmem-heaps/sharing.heap, size: 4GiB, durability: process}}}}""".formatted(NODE.scratch(), NODE.scratch(), data));
        NODE.cql().createKeyspace(KEYSPACE);
    }

    @AfterEach
    void nothingIsLeftOver() {
        assertThat(jmx.servesClients()).isTrue();
        NODE.cql().execute("DROP KEYSPACE " + KEYSPACE);
        NODE.cql().createKeyspace(KEYSPACE);
        eventually(() -> {
            assertThat(jmx.jobs()).isEmpty();
            jmx.clearSnapshots();
            for (String heap : List.of("pmem", "growing", "sharing")) {
                assertThat(NODE.heapFigure(heap, "used_bytes")).isLessThan(Node.EMPTY_HEAP_BYTES);
            }
            for (Path data : List.of(first, second)) {
                assertThat(Folders.filesUnder(data.resolve(KEYSPACE))).isEmpty();
            }
        });
    }

    @Test
    void writesToAHeapWithRoomGoOnWhileTheDataDisksAreFull() throws IOException {
        Blobs table = blobs("busy", "pmem");
        // A soak runs for 90 seconds, because the heap writes its witness record to the full disk once a minute.
        try (Closeable full = fillDataDisks()) {
            long endNanos =
                    System.nanoTime() + Duration.ofSeconds(SOAK ? 90 : 2).toNanos();
            while (System.nanoTime() < endNanos) {
                table.put(0, 100, k -> 100, 0);
            }
            assertThat(jmx.heap("pmem")).containsEntry("takes_writes", true);
        }
        table.assertHolds(0, 100, k -> 100);
    }

    @Test
    void dataDisksThatFillAndAreFreedUnderLoadCostNoAcknowledgedRow() throws IOException {
        Blobs table = blobs("loaded", "pmem");
        try (Writer writer = new Writer(table)) {
            for (int round = 0; round < (SOAK ? 5 : 2); round++) {
                await().atMost(Duration.ofMinutes(1))
                        .pollDelay(Duration.ZERO)
                        .pollInterval(Duration.ofMillis(2))
                        .until(() -> table.figure("spill_remaining_bytes") > 0);
                try (Closeable full = fillDataDisks()) {
                    eventually(() -> {
                        assertThat(jmx.failedJobs())
                                .anyMatch(job -> job.get("kind").equals("spill"));
                        assertThat(jmx.heap("pmem")).containsEntry("takes_writes", false);
                    });
                }
                writer.awaitProgress();
            }
            table.assertHolds(0, writer.stop(), ROW);
        }
        NODE.cql().execute("TRUNCATE " + table);
        table.assertHolds(0, 0, ROW);
    }

    @Test
    void aHeapWhoseDiskFillsUnderLoadSpillsAndGrowsAgainOnceItIsFreed() throws IOException {
        Blobs table = blobs("grown", "growing");
        long usableBytes = NODE.heapFigure("growing", "free_bytes");
        try (Writer writer = new Writer(table)) {
            writer.awaitProgress();
            try (Closeable full = SmallDisks.fill(heapDisk, 0)) {
                await().atMost(Duration.ofMinutes(1))
                        .until(() -> !NODE.sstables(KEYSPACE, table.name).isEmpty());
                writer.awaitProgress();
            }
            table.assertHolds(0, writer.stop(), ROW);
        }
        eventually(() -> assertThat(NODE.heapFigure("growing", "free_bytes") + NODE.heapFigure("growing", "used_bytes"))
                .isGreaterThan(usableBytes * 9 / 10));
    }

    @Test
    void aHeapOnADataDiskLeavesRoomToSpillAllOfIt() {
        Blobs table = blobs("greedy", "sharing");
        table.put(0, 3000, ROW, 0);

        assertThat(Folders.filesUnder(first.resolve("pmem-heaps/sharing.heap")).stream()
                        .mapToLong(file -> file.toFile().length())
                        .sum())
                .isLessThan(200 * MIB);
        table.assertHolds(0, 3000, ROW);
        NODE.cql().execute("TRUNCATE " + table);
    }

    @Test
    void aSpillAndASnapshotUseTheDataDirectoryThatHasRoom() throws IOException {
        Blobs table = blobs("lopsided", "pmem");
        table.put(0, 200, ROW, 0);
        try (Closeable full = SmallDisks.fill(second, 2 * MIB)) {
            NODE.spill(KEYSPACE, table.name);
        }
        table.put(200, 400, ROW, 0);
        // The snapshot's 20 MB fit in the two data directories together, but not in either directory alone.
        try (Closeable one = SmallDisks.fill(first, 18 * MIB);
                Closeable other = SmallDisks.fill(second, 18 * MIB)) {
            NODE.nodetool("snapshot", "--tag", "split", KEYSPACE);
        }
        table.delete(0, 400);
        NODE.tryPmemtool("restore", KEYSPACE, table.name, "split").orFail();
        table.assertHolds(0, 400, ROW);
    }

    @Test
    void aSnapshotWithoutRoomLeavesNoFolderOfAnyTable() throws IOException {
        new Blobs(NODE, "linked", "memtable = 'default'").put(0, 10, ROW, 0);
        Blobs table = blobs("unsaved", "pmem");
        table.put(0, 10, ROW, 0);
        NODE.spill(KEYSPACE, table.name);
        NODE.nodetool("flush", KEYSPACE);
        table.put(10, 200, ROW, 0);
        try (Closeable one = SmallDisks.fill(first, 6 * MIB);
                Closeable other = SmallDisks.fill(second, 6 * MIB)) {
            assertThat(NODE.tryNodetool("snapshot", "--tag", "refused", "--kt-list", "ks.linked,ks.unsaved")
                            .output())
                    .contains("Free some space");
            assertThatThrownBy(() -> NODE.cql().execute("TRUNCATE " + table)).isInstanceOf(DriverException.class);
        }
        assertThat(Stream.of(first, second).flatMap(data -> Folders.pathsUnder(data).stream()))
                .noneMatch(path -> path.endsWith("refused"));
        table.assertHolds(0, 200, ROW);
    }

    @Test
    void anEstimateFlushesATableOnlyIfTheDisksHaveRoom() throws IOException {
        Blobs inHeap = blobs("measured", "pmem");
        Blobs unflushed = blobs("unflushed", "default");
        inHeap.put(0, 20, ROW, 0);
        unflushed.put(0, 20, ROW, 0);
        try (Closeable full = fillDataDisks()) {
            NODE.tryPmemtool("estimate", KEYSPACE, inHeap.name).orFail();
            assertThat(NODE.tryPmemtool("estimate", KEYSPACE, unflushed.name).output())
                    .contains("Cannot sample ks.unflushed", "Free some space");
            assertThat(jmx.servesClients()).isTrue();
        }
        assertThat(NODE.tryPmemtool("estimate", KEYSPACE, unflushed.name).orFail())
                .containsPattern("ks.unflushed +1.9\\d MiB");
    }

    @Test
    void garbagecollectFlushesATableWithADiskCopyOnlyIfTheDisksHaveRoom() throws IOException {
        Blobs table = blobs("collected", "copied");
        table.put(0, 10, ROW, 0);
        try (Closeable full = fillDataDisks()) {
            assertThat(NODE.tryNodetool("garbagecollect", KEYSPACE).output())
                    .contains("are not erased", "Free some space");
        }
        NODE.nodetool("garbagecollect", KEYSPACE);
        assertThat(NODE.sstables(KEYSPACE, table.name)).isNotEmpty();
        table.assertHolds(0, 10, ROW);
    }

    @ParameterizedTest(name = "with durable_writes = {0}")
    @CsvSource({"true", "false"})
    void aDroppedTableWaitsForRoomForItsSnapshotAndThenGivesItsSpaceBack(boolean durableWrites) throws IOException {
        NODE.cql().execute("ALTER KEYSPACE ks WITH durable_writes = " + durableWrites);
        Blobs dropped = blobs("orphaned", "pmem");
        dropped.put(0, 200, ROW, 0);
        try (Closeable one = SmallDisks.fill(first, 6 * MIB);
                Closeable other = SmallDisks.fill(second, 6 * MIB)) {
            NODE.cql().execute("DROP TABLE " + dropped);
            assertThat(NODE.heapFigure("pmem", "used_bytes")).isGreaterThan(200L * ROW_BYTES);
        }
        Blobs next = blobs("successor", "pmem");
        next.put(0, 600, ROW, 0);
        next.assertHolds(0, 600, ROW);

        eventually(() -> assertThat(jmx.jobs()).isEmpty());
        Path snapshot = Stream.of(first, second)
                .flatMap(data -> Folders.filesUnder(data).stream())
                .filter(file -> file.toString().matches(".*/orphaned-.*/snapshots/orphan-\\d+/.*-Data.db"))
                .findAny()
                .orElseThrow();
        assertThat(snapshot).isNotEmptyFile();
    }

    @Test
    @Order(Integer.MAX_VALUE)
    void aTruncateThatFailsLosesNoRowAndRevivesNone() throws IOException {
        NODE.stop();
        NODE.start("--set", "auto_snapshot=false");
        jmx = new Jmx(NODE);
        NODE.cql().execute("ALTER KEYSPACE ks WITH durable_writes = false");
        Blobs table = blobs("half", "pmem");
        table.put(0, 20, k -> 100, 0);
        NODE.spill(KEYSPACE, table.name);
        table.put(20, 320, k -> 100, 0);
        table.delete(0, 10);
        // One block of the records' disk would suffice for the TRUNCATE, and the node frees a block whenever it deletes
        // or replaces a record. So the ledger's next version goes to a device that is always full.
        Path nextLedger = records.resolve(NODE.cql()
                        .execute(
                                "SELECT id FROM system_schema.tables WHERE keyspace_name = 'ks' AND table_name = 'half'")
                        .one()
                        .getUuid(0)
                + ".files.new");
        await().ignoreException(FileAlreadyExistsException.class)
                .untilAsserted(() -> Files.createSymbolicLink(nextLedger, Path.of("/dev/full")));
        try (Closeable full = fillDataDisks()) {
            assertThatThrownBy(() -> NODE.cql().execute("TRUNCATE " + table)).isInstanceOf(DriverException.class);
            NODE.kill();
            Files.delete(nextLedger);
        }
        NODE.start("--set", "auto_snapshot=true");
        jmx = new Jmx(NODE);
        table.assertHolds(10, 320, k -> 100);
    }

    /**
     * Creates a table without compaction, because a compaction that fails on a full disk triggers the failure policy.
     */
    private static Blobs blobs(String name, String memtable) {
        return new Blobs(
                NODE,
                name,
                "memtable = '" + memtable
                        + "' AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false}");
    }

    private static Closeable fillDataDisks() throws IOException {
        Closeable one = SmallDisks.fill(first, 0);
        Closeable other = SmallDisks.fill(second, 0);
        Closeable third = SmallDisks.fill(records, 0);
        return () -> {
            third.close();
            one.close();
            other.close();
        };
    }

    /** Writes one row after another on a background thread, and retries each write until it is acknowledged. */
    private static final class Writer implements AutoCloseable {
        private final AtomicInteger written = new AtomicInteger();
        private final AtomicBoolean stopping = new AtomicBoolean();
        private final CompletableFuture<Void> running;

        Writer(Blobs table) {
            running = CompletableFuture.runAsync(() -> {
                while (!stopping.get()) {
                    await().atMost(Duration.ofMinutes(2))
                            .pollDelay(Duration.ofMillis(3))
                            .pollInterval(Duration.ofMillis(50))
                            .pollInSameThread()
                            .ignoreException(CompletionException.class)
                            .untilAsserted(() -> table.put(written.get(), written.get() + 1, ROW, 0));
                    written.incrementAndGet();
                }
            });
        }

        void awaitProgress() {
            int before = written.get();
            eventually(() -> assertThat(written).hasValueGreaterThan(before + 50));
        }

        /** Stops the writer, and returns the number of rows written. */
        int stop() {
            stopping.set(true);
            running.join();
            return written.get();
        }

        @Override
        public void close() {
            stopping.set(true);
        }
    }
}
