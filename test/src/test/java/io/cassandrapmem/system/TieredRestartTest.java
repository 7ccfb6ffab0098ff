package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static io.cassandrapmem.system.Tiers.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * A node whose tables have a disk copy starts without an operator whatever has become of its heap, has every write that
 * stock would have, and is warm when it can be. The tests that need many starts run with {@code -Dsoak=true}.
 */
class TieredRestartTest {
    private static final IntUnaryOperator SMALL = k -> 100;
    private static final String TIERED = "memtable = 'pmem'";
    private static final String REPLACED = "is replaced with an empty one";

    @AutoClose
    private final Node node = new Node(Medium.MEMORY);

    private final Tiers tiers = new Tiers(node, KEYSPACE);

    @Test
    void aKilledNodeIsWarmAfterEveryOperationAndKeepsItsLastWrites() {
        start();
        Map<String, Consumer<String[]>> operations = Map.of(
                "idle", table -> {},
                "flushed", tiers::flush,
                "compacted", tiers::compact,
                "snapshotted", table -> tiers.jmx().snapshot("s", KEYSPACE + "." + table[0]),
                "cleaned", table -> tiers.storage("forceKeyspaceCleanup", KEYSPACE, table),
                "upgraded", table -> tiers.storage("upgradeSSTables", KEYSPACE, false, table),
                "collected", table -> tiers.storage("garbageCollect", "ROW", 1, KEYSPACE, table),
                "verified", tiers::verify,
                "imported", table -> tiers.importFrom("idle", table));
        Map<String, Blobs> tables = new TreeMap<>();
        operations.keySet().forEach(name -> tables.put(name, new Blobs(node, name, TIERED)));
        for (Blobs table : tables.values()) {
            tiers.awaitState(table.name, "whole");
            table.put(0, 50, SMALL, 0);
            tiers.flush(table.name);
            table.put(50, 100, SMALL, 0);
        }
        operations.forEach((name, operation) -> operation.accept(new String[] {name}));
        eventually(() -> assertThat(tables.get("imported").figure("hot_fills")).isGreaterThanOrEqualTo(100));
        // garbagecollect drops the copy, to erase removed values.
        eventually(() -> assertThat(loads()).hasSize(tables.size() + 1));
        tables.get("flushed").put(0, 100, k -> 7, 0);

        node.killAndStart();

        for (Blobs table : tables.values()) {
            assertThat(table.countByKey(0, 110)).isEqualTo(100);
            assertThat(table.figure("hot_misses")).as("misses of %s", table).isZero();
            assertThat(table.figure("hot_fills")).as("fills of %s", table).isZero();
            table.assertHolds(0, 100, table.name.equals("flushed") ? k -> 7 : SMALL);
        }
        assertThat(loads()).as("no load after the kill").hasSize(tables.size() + 1);
        tiers.verify(tables.keySet().toArray(String[]::new));
    }

    private List<String> loads() {
        return node.log()
                .lines()
                .filter(line -> line.contains("holds the whole table"))
                .toList();
    }

    @Test
    void aLostStaleOrDamagedHeapIsReplacedAndNoWriteIsLostOrRepeated() throws IOException {
        start("--pmem", "size=32MiB", "--set", "commitlog_segment_size=2MiB");
        Blobs table = new Blobs(node, "kept", TIERED);
        table.put(0, 100, SMALL, 0);
        Path stale = node.scratch().resolve("stale");
        node.pauseDuring(() -> copy(node.heap(), stale));
        node.cql().execute("CREATE TABLE ks.lists (k int PRIMARY KEY, l list<int>) WITH " + TIERED);
        IntUnaryOperator sizes = k -> k < 100 ? 100 : 4000;
        table.delete(0, 50);
        CompletableFuture<Void> throughManyDestages = CompletableFuture.runAsync(() -> table.put(100, 5000, sizes, 0));
        appendToOneList(2000);
        throughManyDestages.join();
        assertThat(node.log().split("Enqueuing flush of ks.kept", -1)).hasSizeGreaterThan(3);
        assertThat(node.tableFigure(KEYSPACE, "lists", "short_path_hits")).isPositive();
        Runnable assertWhole = () -> {
            table.assertHolds(50, 5000, sizes);
            assertThat(node.cql()
                            .execute("SELECT l FROM ks.lists WHERE k = 0")
                            .one()
                            .getList(0, Integer.class))
                    .containsExactlyInAnyOrderElementsOf(
                            IntStream.range(0, 2000).boxed().toList());
        };

        tiers.kill();
        tiers.deleteHeap();
        node.start();
        assertWhole.run();

        tiers.kill();
        tiers.deleteHeap();
        Folders.copy(stale, node.heap());
        node.start();
        assertWhole.run();

        table.put(50, 100, sizes, 0);
        tiers.kill();
        try (RandomAccessFile segment =
                new RandomAccessFile(node.heap().resolve("segment-0000").toFile(), "rw")) {
            segment.write(new byte[8 << 20]);
        }
        node.start();
        assertWhole.run();
        assertThat(node.log().split(REPLACED, -1)).hasSize(4);
        tiers.awaitState("lists", "whole");
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aHeapWithTheOnlyCopyIsNotReplacedUntilItsRowsAreOnDisk() throws IOException {
        FileFaults faults = new FileFaults(node, node.data().resolve(KEYSPACE));
        node.start(faults.options()).cql().createKeyspace(KEYSPACE);
        Blobs table = new Blobs(node, "sole", TIERED);
        table.put(0, 100, SMALL, 0);
        node.kill();
        faults.arm(FileFaults.Kind.NO_SPACE, 0, true);
        node.start("--pmem", "disk_copy=true");
        eventually(() -> assertThat(tiers.jmx().failedJobs())
                .anyMatch(job -> job.get("kind").equals("spill")));
        node.kill();
        faults.lift();
        Path aside = Files.move(node.heap(), node.scratch().resolve("aside"));

        assertThat(node.refusedStart()).contains("is missing");

        Files.move(aside, node.heap());
        node.start();
        tiers.awaitState(table.name, "whole");
        table.put(100, 200, SMALL, 0);
        table.delete(0, 10);
        node.kill();
        tiers.deleteHeap();
        node.start();
        table.assertHolds(10, 200, SMALL);
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aDamagedDeltaStopsTheNodeAndTheNextStartReplaysItsWrites() throws IOException {
        start("--pmem", "size=32MiB");
        Blobs table = new Blobs(node, "recent", TIERED);
        table.put(0, 100, k -> 1000, 0);
        Folders.damage(node.heap().resolve("segment-0000"), Blobs.value(7, 1000));

        assertThatThrownBy(() -> tiers.flush(table.name)).hasMessageContaining("Damage in");

        eventually(() -> assertThat(tiers.jmx().servesClients()).isFalse());
        assertThat(node.sstables(KEYSPACE, table.name)).isEmpty();
        tiers.kill();
        node.start();
        table.assertHolds(0, 100, k -> 1000);
        assertThat(node.log()).containsOnlyOnce(REPLACED);
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aHeapThatOutlivesItsTablesFilesShowsNoneOfItsOwnRows() throws IOException {
        start();
        Blobs table = whole("outlived");
        table.put(0, 100, SMALL, 0);
        tiers.jmx().snapshot("s", table);
        Path backup = node.scratch().resolve("backup");
        Folders.copy(node.folder(KEYSPACE, table.name).resolve("snapshots/s"), backup);
        table.put(100, 200, SMALL, 0);
        tiers.flush(table.name);
        table.delete(0, 50);
        tiers.flush(table.name);
        tiers.storage("forceKeyspaceFlush", "system_schema", new String[0]);
        tiers.storage("forceKeyspaceFlush", "system", new String[0]);
        table.put(200, 300, SMALL, 0);
        tiers.kill();

        node.files(KEYSPACE, table.name).forEach(Folders::delete);
        Folders.delete(node.directory().resolve("commitlog"));
        Folders.copy(backup, node.folder(KEYSPACE, table.name));
        node.start();
        table.assertHolds(0, 100, SMALL);

        tiers.awaitState(table.name, "whole");
        table.put(100, 110, SMALL, 0);
        tiers.kill();
        node.start("--stock");
        table.delete(0, 20);
        table.put(110, 120, SMALL, 0);
        node.stop();
        node.start("--no-stock");
        table.assertHolds(20, 120, SMALL);

        tiers.awaitState(table.name, "whole");
        table.put(120, 130, SMALL, 0);
        tiers.kill();
        node.start("--pmem", "disk_copy=false");
        table.assertHolds(20, 130, SMALL);
        eventually(() -> assertThat(node.sstables(KEYSPACE, table.name)).isEmpty());
        assertThat(table.figure("partitions")).isEqualTo(130);
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aPointInTimeRestoreLeavesOutLaterWritesThatTheHeapHas() throws Exception {
        Path archive = Files.createDirectory(node.scratch().resolve("archive"));
        Path properties = node.scratch().resolve("commitlog_archiving.properties");
        Files.writeString(properties, "archive_command=/bin/cp %path " + archive + "/%name\n");
        start("--jvm", "-Xbootclasspath/a:" + node.scratch(), "--set", "commitlog_segment_size=1MiB");
        Blobs table = whole("rewound");
        table.put(0, 300, k -> 10_000, 0);
        Thread.sleep(1100);
        String point = DateTimeFormatter.ofPattern("yyyy:MM:dd HH:mm:ss")
                .withZone(ZoneOffset.UTC)
                .format(Instant.now());
        table.put(300, 600, k -> 10_000, 0);
        table.delete(0, 50);
        tiers.kill();

        Folders.delete(node.directory().resolve("commitlog"));
        Files.writeString(properties, """
                restore_command=/bin/cp %%from %%to
                restore_directories=%s
                restore_point_in_time=%s
                """.formatted(archive, point));
        node.start();

        table.assertHolds(0, 300, k -> 10_000);
        assertThat(table.countByKey(0, 600)).isEqualTo(300);
        tiers.verify(table.name);
    }

    @ParameterizedTest
    @CsvSource({"true, true", "true, false", "false, true", "false, false"})
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void noRowReturnsAfterATruncateUnderLoadAndAKill(boolean snapshots, boolean durableWrites) {
        start("--set", "auto_snapshot=" + snapshots);
        node.cql().execute("ALTER KEYSPACE ks WITH durable_writes = " + durableWrites);
        Blobs table = whole("base");
        node.cql()
                .execute("CREATE MATERIALIZED VIEW ks.by_value AS SELECT * FROM ks.base"
                        + " WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k) WITH " + TIERED);
        Runnable assertNoOldRow = () -> Stream.of("base", "by_value").forEach(name -> {
            assertThat(node.cql().rows("SELECT k FROM ks." + name)).noneMatch(row -> row.getInt(0) < 1000);
            tiers.verify(name);
        });
        for (int round = 0; round < 3; round++) {
            table.put(0, 500, SMALL, 0);
            tiers.flush();
            table.put(500, 1000, SMALL, 0);
            CompletableFuture<Void> load = CompletableFuture.runAsync(() -> {
                table.put(1000, 2000, SMALL, 0);
                tiers.flush();
                table.put(2000, 3000, SMALL, 0);
            });
            node.cql().execute("TRUNCATE " + table);
            load.join();
            assertNoOldRow.run();
            tiers.awaitState(table.name, "whole");
            assertNoOldRow.run();
        }
        table.put(3000, 3100, SMALL, 0);
        tiers.kill();
        node.start();

        assertNoOldRow.run();
        assertThat(table.countByKey(3000, 3100)).isEqualTo(durableWrites ? 100 : 0);
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aKillDuringAnImportOrALoadLosesNoRow() {
        start();
        Blobs table = whole("target");
        Blobs donor = new Blobs(node, "donor", "memtable = 'skiplist'");
        table.put(0, 1000, k -> 7, 0);
        donor.put(0, 60_000, SMALL, 0);

        tiers.importFrom(donor.name, table.name);
        node.killAndStart();
        assertThat(table.countByKey(0, 2000)).isEqualTo(2000);
        node.killAndStart();

        table.assertHolds(0, 60_000, SMALL);
        tiers.awaitState(table.name, "whole");
        table.assertHolds(0, 60_000, SMALL);
        tiers.verify(table.name);
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void aLongCommitLogIsReplayedIntoASmallerHeapOrIntoNone() throws IOException {
        start();
        Blobs table = new Blobs(node, "logged", TIERED);
        table.put(0, 800, k -> 100_000, 0);
        assertThat(node.sstables(KEYSPACE, table.name)).isEmpty();
        tiers.kill();
        tiers.deleteHeap();

        node.start("--pmem", "size=32MiB");
        table.assertHolds(0, 800, k -> 100_000);

        table.delete(0, 100);
        tiers.kill();
        tiers.deleteHeap();
        Files.writeString(node.heap(), "This file is in the way of the heap's directory.");
        node.start();
        table.assertHolds(100, 800, k -> 100_000);
        assertThat(node.log()).contains("no heap can be made");
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void anotherNodesHeapIsRefusedAndAResetNeedsNoRefill() throws IOException {
        start();
        Blobs table = new Blobs(node, "own", TIERED);
        table.put(0, 10, SMALL, 0);
        tiers.kill();
        tiers.deleteHeap();
        try (Node other = new Node(Medium.MEMORY, "127.0.0." + (Node.HOST + 1))) {
            other.start("--pmem", "size=32MiB").stop();
            Folders.copy(other.heap(), node.heap());
        }

        assertThat(node.refusedStart()).contains("belongs to another node");

        assertThat(node.tryPmemtool("reset").orFail()).contains("No refill is needed");
        node.start();
        table.assertHolds(0, 10, SMALL);
    }

    private void start(String... options) {
        node.start(Tiers.options(options)).cql().createKeyspace(KEYSPACE);
    }

    private Blobs whole(String name) {
        Blobs table = new Blobs(node, name, TIERED);
        tiers.awaitState(name, "whole");
        return table;
    }

    /** Appends from two connections at once, so that some writes find their shard locked after they were logged. */
    private void appendToOneList(int elements) {
        List<CompletableFuture<?>> appends = new ArrayList<>();
        List<Cql> clients = List.of(node.cql(), node.cql().v4());
        List<PreparedStatement> statements = clients.stream()
                .map(cql -> cql.session().prepare("UPDATE ks.lists SET l = l + ? WHERE k = 0"))
                .toList();
        for (int element = 0; element < elements; element++) {
            appends.add(clients.get(element % 2)
                    .session()
                    .executeAsync(statements.get(element % 2).bind(List.of(element)))
                    .toCompletableFuture());
            if (element % 64 == 0) {
                appends.forEach(CompletableFuture::join);
            }
        }
        appends.forEach(CompletableFuture::join);
    }

    private static void copy(Path from, Path to) {
        try {
            Folders.copy(from, to);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
