package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests each way to restore a backup. In each test, rows were added, overwritten and deleted after the backup. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class RestoreTest {
    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        NODE.start("--pmem", "size=48MiB").cql().createKeyspace(KEYSPACE);
    }

    @ParameterizedTest(name = "with the view in {0}")
    @ValueSource(strings = {Memtable.PMEM, Memtable.STOCK})
    @Order(1)
    void pmemtoolRestoresATableWithItsIndexesAndViewAndCanUndoThat(String viewMemtable) {
        ModelTable table = new ModelTable(NODE, KEYSPACE, "live", true).change();
        table.addView(viewMemtable);
        NODE.spill(KEYSPACE, table.name);
        Map<Integer, Integer> then = backUp(table.change(), "monday");
        Map<Integer, Integer> now = table.change().rows();

        assertThat(NODE.tryPmemtool("restore", KEYSPACE, table.name, "tuesday").output())
                .contains("has no snapshot 'tuesday'");
        table.assertIntact();

        String output =
                NODE.tryPmemtool("restore", KEYSPACE, table.name, "monday").orFail();
        assertHolds(table, then);

        NODE.tryPmemtool("restore", table.toString(), output.replaceFirst("(?s).*(before-restore-\\S+)\\..*", "$1"))
                .orFail();
        assertHolds(table, now);
        NODE.cql().execute("DROP MATERIALIZED VIEW ks.live_view");
        NODE.cql().execute("DROP TABLE " + table);
        NODE.nodetool("clearsnapshot", "--all");
    }

    @Test
    @Order(1)
    void aDamagedSnapshotIsRefusedBeforeAnythingChanges() throws IOException {
        ModelTable table = new ModelTable(NODE, "guarded").change();
        backUp(table, "rotten");
        table.change();
        Path data = dataFile(table, "rotten");
        byte[] bytes = Files.readAllBytes(data);
        bytes[bytes.length / 2] ^= 1;
        Files.write(data, bytes);

        assertThat(NODE.tryPmemtool("restore", table.toString(), "rotten").output())
                .contains("is damaged");
        Files.delete(data);
        assertThat(NODE.tryPmemtool("restore", table.toString(), "rotten").output())
                .contains("which is missing");

        table.assertIntact();
        NODE.cql().execute("DROP TABLE " + table);
    }

    @Test
    @Order(2)
    void aReplacedFolderIsARestoreAndSwappedFilesAreAQuestionAndAMovedDirectoryIsNeither() throws IOException {
        ModelTable replaced = new ModelTable(NODE, KEYSPACE, "replaced", true).change();
        ModelTable emptied = new ModelTable(NODE, "emptied");
        ModelTable swapped = new ModelTable(NODE, "swapped").change();
        ModelTable merged = new ModelTable(NODE, "merged").change();
        ModelTable untouched = new ModelTable(NODE, "untouched").change();
        List<ModelTable> tables = List.of(replaced, emptied, swapped, merged, untouched);
        NODE.nodetool("snapshot", "--tag", "backup", KEYSPACE);
        Map<ModelTable, Map<Integer, Integer>> then =
                tables.stream().collect(Collectors.toMap(table -> table, ModelTable::rows));
        tables.forEach(ModelTable::change);
        Map<Integer, Integer> newer = replaced.rows();
        NODE.kill();

        replaceFolder(replaced, "backup");
        // Medusa deletes the folder of a table that has no SSTable in the backup.
        Folders.delete(emptied.folder());
        swapFiles(swapped, "backup");
        swapFiles(merged, "backup");
        assertThat(NODE.refusedStart())
                .contains(
                        "pmemtool restore --replace " + swapped.folder(), "pmemtool restore --merge " + merged.folder())
                .doesNotContain("ks.replaced", "ks.untouched");
        Script.run("pmemtool", List.of("restore", "--replace", swapped.folder().toString()))
                .orFail();
        Script.run("pmemtool", List.of("restore", "--merge", merged.folder().toString()))
                .orFail();
        // Replaces the data directory with a copy, whose files have other inodes and modification times.
        Path copy = NODE.scratch().resolve("copied-data");
        Folders.copy(NODE.data(), copy);
        Folders.delete(NODE.data());
        Files.move(copy, NODE.data());
        NODE.start();

        Stream.of(replaced, emptied, swapped).forEach(table -> table.expect(then.get(table)));
        await().atMost(Duration.ofMinutes(1))
                .ignoreException(ReadFailureException.class)
                .until(() -> replaced.select(" WHERE legacy = 0 AND attached = 0 ALLOW FILTERING") != null);
        tables.forEach(ModelTable::assertIntact);
        NODE.awaitAbsorbed(KEYSPACE, swapped.name);
        Path setAside = NODE.snapshotFiles(KEYSPACE, replaced.name, "before-restore-[^/]*")
                .get(0)
                .getParent();
        NODE.tryPmemtool("restore", replaced.toString(), setAside.toString()).orFail();
        assertHolds(replaced, newer);

        // The restore has finished, so the next start must change nothing, and a new snapshot must not reuse the name
        // of an earlier SSTable.
        tables.forEach(ModelTable::change);
        NODE.killAndStart();
        Stream.of(emptied, swapped, merged, untouched).forEach(ModelTable::assertIntact);
        backUp(untouched, "later");
        assertThat(dataFile(untouched, "later").getFileName())
                .isNotEqualTo(dataFile(untouched, "backup").getFileName());
        tables.forEach(table -> NODE.cql().execute("DROP TABLE " + table));
    }

    @Test
    @Order(3)
    void aLostHeapNeedsNoResetOnceAllItsTablesAreRestoredAndAResetSparesARestore() throws IOException {
        ModelTable table = new ModelTable(NODE, "rebooted").change();
        Map<Integer, Integer> then = backUp(table, "nightly");
        Path backup = NODE.scratch().resolve("backup");
        Folders.copy(table.folder().resolve("snapshots/nightly"), backup);

        for (boolean reset : new boolean[] {false, true}) {
            table.change();
            NODE.stop();
            Folders.delete(NODE.heap());
            if (reset) {
                assertThat(NODE.tryPmemtool("reset").orFail()).contains("repair --full ks\n");
            }
            Path folder = table.folder();
            Folders.delete(folder);
            Folders.copy(backup, folder);
            NODE.start();
            assertHolds(table, then);
        }
    }

    @Test
    @Order(4)
    void aRestoreWithoutRoomForTheNewerRowsRefusesTheStart() throws IOException {
        ModelTable table = new ModelTable(NODE, "cramped").change();
        Map<Integer, Integer> then = backUp(table, "before");
        table.change();
        NODE.stop();
        replaceFolder(table, "before");

        assertThat(NODE.refusedStart("--set", "min_free_space_per_drive=2000000000MiB"))
                .contains("The folder of ks.cramped was restored", "cannot be saved as a snapshot", "Free some space");

        NODE.start();
        assertHolds(table, then);
        assertThat(NODE.snapshotFiles(KEYSPACE, table.name, "before-restore-[^/]*"))
                .isNotEmpty();
    }

    @Test
    @Order(5)
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void archivedCommitLogsBringARestoredTableToAPointInTime() throws IOException {
        Path archive = Files.createDirectory(NODE.scratch().resolve("archive"));
        Path properties = NODE.scratch().resolve("commitlog_archiving.properties");
        Files.writeString(properties, "archive_command=/bin/cp %path " + archive + "/%name\n");
        NODE.stop();
        NODE.start("--pmem", "commit_log=true", "--jvm", "-Xbootclasspath/a:" + NODE.scratch());
        ModelTable table = new ModelTable(NODE, "rewound").change();
        backUp(table, "base");
        Map<Integer, Integer> then = table.change().rows();
        Instant point = Instant.now().plusSeconds(1).truncatedTo(ChronoUnit.SECONDS);
        await().until(() -> Instant.now().isAfter(point.plusSeconds(1)));
        table.change();
        NODE.stop();

        replaceFolder(table, "base");
        Files.writeString(properties, """
                restore_command=/bin/cp -f %%from %%to
                restore_directories=%s
                restore_point_in_time=%tY:%<tm:%<td %<tT
                """.formatted(archive, point.atZone(ZoneOffset.UTC)));
        NODE.start();
        assertHolds(table, then);

        Files.delete(properties);
        NODE.killAndStart();
        assertHolds(table, then);
    }

    @Test
    @Order(6)
    void aNewNodeWithADirectoryForItsSystemKeyspacesTakesASnapshotOfAnother() {
        ModelTable table = new ModelTable(NODE, "cloned").change();
        Map<Integer, Integer> then = backUp(table, "clone");
        NODE.stop();

        try (Node fresh = new Node(Medium.MEMORY)) {
            fresh.start(
                            "--pmem",
                            "size=48MiB",
                            "--set",
                            "local_system_data_file_directory="
                                    + fresh.directory().resolve("system"))
                    .cql()
                    .createKeyspace(KEYSPACE);
            ModelTable clone = new ModelTable(fresh, table.name);
            fresh.tryPmemtool(
                            "restore",
                            clone.toString(),
                            dataFile(table, "clone").getParent().toString())
                    .orFail();
            fresh.awaitAbsorbed(KEYSPACE, clone.name);
            assertHolds(clone, then);

            clone.change();
            fresh.kill();
            Path folder = clone.folder();
            Folders.delete(folder);
            fresh.start();
            assertHolds(clone, Map.of());
            assertThat(Folders.filesUnder(folder))
                    .anyMatch(file -> file.toString().matches(".*/before-restore-.*-Data.db"));
        }
    }

    private static Map<Integer, Integer> backUp(ModelTable table, String tag) {
        NODE.nodetool("snapshot", "--tag", tag, KEYSPACE);
        return table.rows();
    }

    private static void assertHolds(ModelTable table, Map<Integer, Integer> rows) {
        table.expect(rows);
        table.assertIntact();
    }

    private static Path dataFile(ModelTable table, String tag) {
        return NODE.snapshotFiles(KEYSPACE, table.name, tag).stream()
                .filter(file -> file.toString().endsWith("-Data.db"))
                .findAny()
                .orElseThrow();
    }

    /** Replaces the table's folder with the snapshot's folder, as Medusa's restore does. */
    private static void replaceFolder(ModelTable table, String tag) throws IOException {
        Path folder = table.folder();
        Path download =
                Files.move(folder.resolve("snapshots/" + tag), NODE.scratch().resolve("download"));
        Folders.delete(folder);
        Files.move(download, folder);
    }

    private static void swapFiles(ModelTable table, String tag) throws IOException {
        for (Path file : NODE.snapshotFiles(KEYSPACE, table.name, tag)) {
            if (file.getFileName().toString().startsWith("nb-")) {
                Files.copy(file, table.folder().resolve(file.getFileName()));
            }
        }
    }
}
