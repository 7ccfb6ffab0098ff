package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * Tests that files which an unfinished TRUNCATE, DROP or restore has left in a table's folder neither restore a removed
 * row nor cause the loss of a live row.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class LeftoverFilesTest {
    private static final IntUnaryOperator ROW = k -> 100_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static FileFaults faults;

    @BeforeAll
    static void start() {
        faults = new FileFaults(NODE, NODE.data().resolve(KEYSPACE), NODE.data().resolve("pmem-heaps"));
        NODE.start(faults.options("--pmem", "size=128MiB")).cql().createKeyspace(KEYSPACE);
    }

    @AfterEach
    void liftFaults() {
        faults.lift();
    }

    @Test
    void sstablesThatCannotBeDeletedStayOutOfTheTableUnlessAnOperatorPutsThemBack() throws IOException {
        Blobs recreated = spilled("recreated");
        Blobs returned = spilled("returned");
        Path folder = NODE.folder(KEYSPACE, returned.name);

        faults.arm(FileFaults.Kind.UNDELETABLE, 0, true);
        NODE.cql().execute("TRUNCATE " + recreated);
        NODE.cql().execute("TRUNCATE " + returned);
        NODE.nodetool("refresh", KEYSPACE, recreated.name);
        recreated.assertHolds(0, 0, ROW);
        dropAndCreateAgain(recreated, Memtable.PMEM).assertHolds(0, 0, ROW);
        assertThat(NODE.sstables(KEYSPACE, recreated.name)).isNotEmpty();
        NODE.kill();
        faults.lift();

        for (Path file : NODE.snapshotFiles(KEYSPACE, returned.name, "truncated-[^/]*")) {
            if (file.getFileName().toString().startsWith("nb-")) {
                Files.delete(folder.resolve(file.getFileName()));
                Files.copy(file, folder.resolve(file.getFileName()));
            }
        }
        assertThat(NODE.refusedStart())
                .contains("ks.returned", "If you put those files back, choose --replace")
                .doesNotContain("ks.recreated");
        Script.run("pmemtool", List.of("restore", "--replace", folder.toString()))
                .orFail();
        NODE.start();

        returned.assertHolds(0, 20, ROW);
        recreated.assertHolds(0, 0, ROW);
        assertThat(NODE.files(KEYSPACE, recreated.name)).isEmpty();
    }

    @Test
    void theSnapshotOfADropThatFailedDuringACompactionComesLaterAndHasEveryRowOfTheOldTableOnly() throws IOException {
        Blobs dropped = spilled("dropped");
        dropped.put(20, 100, ROW, 0);
        NODE.spill(KEYSPACE, dropped.name);
        dropped.delete(0, 10);
        Path obstacle = Files.createFile(NODE.folder(KEYSPACE, dropped.name).resolve("snapshots"));
        NODE.nodetool("setcompactionthroughput", "1");
        CompletableFuture<?> compaction =
                CompletableFuture.runAsync(() -> NODE.tryNodetool("compact", KEYSPACE, dropped.name));
        await().atMost(Duration.ofMinutes(1)).until(() -> NODE.isBusyWith(dropped.name, "major compaction"));

        Blobs next = dropAndCreateAgain(dropped, Memtable.STOCK);
        compaction.join();
        next.put(200, 205, ROW, 0);
        next.assertHolds(200, 205, ROW);
        NODE.killAndStart();
        next.assertHolds(200, 205, ROW);

        Files.delete(obstacle);
        NODE.cql().execute("ALTER TABLE " + next + " WITH memtable = 'pmem'");
        NODE.awaitAbsorbed(KEYSPACE, next.name);
        next.assertHolds(200, 205, ROW);
        restoreNewest(next.name, "orphan-\\d+");
        next.assertHolds(10, 100, ROW);
    }

    /** Runs first, because the tables of the other tests would add file operations to each start. */
    @Test
    @Order(1)
    void aRestoreIsFinishedByTheFirstStartThatIsNotKilled() throws IOException {
        ModelTable table = new ModelTable(NODE, "restored").change();
        NODE.nodetool("snapshot", "--tag", "backup", table.keyspace, "--table", table.name);
        Map<Integer, Integer> then = table.rows();
        Map<Integer, Integer> newer = table.change().rows();
        NODE.kill();
        Path folder = table.folder();
        Path download =
                Files.move(folder.resolve("snapshots/backup"), NODE.scratch().resolve("download"));
        Folders.delete(folder);
        Files.move(download, folder);

        List<String> kills = new ArrayList<>();
        int step = Boolean.getBoolean("soak") ? 5 : 45;
        // The restore ends by renaming the backup's manifest.
        for (int spared = step; Files.exists(folder.resolve("manifest.json")); spared += step) {
            faults.arm(FileFaults.Kind.KILL, spared, true);
            assertThat(NODE.tryStart().output()).contains("signal 9");
            kills.add(faults.hit());
        }
        faults.lift();
        System.out.println("Killed at " + kills);
        assertThat(kills).anyMatch(hit -> hit.matches(".*/(pmem-draft|before-restore)-.*"));
        NODE.start();

        table.expect(then);
        table.assertIntact();
        restoreNewest(table.name, "before-restore-[^/]*");
        table.expect(newer);
        table.assertIntact();
    }

    /** Creates a table that has the rows 0 to 19 in one SSTable. */
    private static Blobs spilled(String name) {
        Blobs table = new Blobs(NODE, name, "memtable = 'pmem'");
        table.put(0, 20, ROW, 0);
        NODE.spill(KEYSPACE, name);
        return table;
    }

    /** Drops a table, and creates a table with the same name and id, which therefore uses the same folder. */
    private static Blobs dropAndCreateAgain(Blobs table, String memtable) {
        UUID id = NODE.cql()
                .execute(
                        "SELECT id FROM system_schema.tables WHERE keyspace_name = 'ks' AND table_name = ?", table.name)
                .one()
                .getUuid(0);
        NODE.cql().execute("DROP TABLE " + table);
        return new Blobs(NODE, table.name, "memtable = '" + memtable + "' AND ID = " + id);
    }

    private static void restoreNewest(String table, String tag) {
        Path manifest = NODE.snapshotFiles(KEYSPACE, table, tag).stream()
                .filter(file -> file.endsWith("manifest.json"))
                .max(Path::compareTo)
                .orElseThrow();
        NODE.tryPmemtool(
                        "restore",
                        KEYSPACE,
                        table,
                        manifest.getParent().getFileName().toString())
                .orFail();
    }
}
