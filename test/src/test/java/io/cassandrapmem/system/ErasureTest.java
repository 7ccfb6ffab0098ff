package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Removes values in every way, and then searches the heaps' files and a saved copy for them. */
class ErasureTest {
    private static final int ROWS = 100;
    private static final List<String> HEAPS = List.of("pmem", "memory", "tiered");
    private static final List<String> WAYS = List.of(
            "deleted", "overwritten", "expired", "ranged", "element", "column", "dropped", "truncated", "viewed");

    @AutoClose
    private final Node node = new Node(Medium.FILE);

    @AutoClose
    private final Node memory = new Node(Medium.MEMORY);

    @Test
    void garbagecollectLeavesNoRemovedValueInAnyFileOfAHeap() throws IOException {
        node.start("--pmem", "size=64MiB", "--set", "auto_snapshot=false", "--set", """
                memtable={configurations: {
                    memory: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                        {directory: %s/memory, size: 64MiB, durability: process, save_on_drain: true}},
                    tiered: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                        {directory: %<s/tiered, size: 64MiB, disk_copy: true}}}}""".formatted(memory.scratch()));
        node.cql().createKeyspace(KEYSPACE);
        HEAPS.forEach(this::writeSecrets);
        assertThat(secretsInFiles())
                .containsAll(WAYS.stream().filter(way -> !way.equals("expired")).toList());
        HEAPS.forEach(this::removeSecrets);
        for (String heap : HEAPS) {
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> node.cql()
                            .rows("SELECT * FROM ks." + heap + " WHERE k = 3")
                            .isEmpty());
        }
        assertThat(secretsInFiles()).isNotEmpty();

        node.nodetool("garbagecollect", KEYSPACE);

        assertThat(secretsInFiles()).isEmpty();
        assertOnlyTheOwnerCanRead(node.heap().resolve("log"));
        node.stop();
        assertOnlyTheOwnerCanRead(node.data().resolve("pmem-heaps/memory.saved/segment-0000"));
        assertThat(secretsInFiles()).isEmpty();
        assertThat(node.heapFindings()).isEmpty();
        Files.setPosixFilePermissions(node.heap().resolve("log"), PosixFilePermissions.fromString("rw-r--r--"));
        node.start();
        assertOnlyTheOwnerCanRead(node.heap().resolve("log"));
        for (String heap : HEAPS) {
            assertThat(node.cql().rows("SELECT v FROM ks." + heap + " WHERE k = 2"))
                    .hasSize(ROWS)
                    .allMatch(row -> row.getString(0).equals("public"));
        }
    }

    private void writeSecrets(String heap) {
        String columns = " (k int, c int, v text, old text, PRIMARY KEY (k, c)) WITH memtable = '" + heap + "'";
        Stream.of("", "_dropped", "_truncated", "_viewed")
                .forEach(suffix -> node.cql().execute("CREATE TABLE ks." + heap + suffix + columns));
        node.cql().execute("CREATE INDEX ON ks." + heap + " (v) USING 'sai'");
        node.cql()
                .execute("CREATE TABLE ks.%s_maps (k int PRIMARY KEY, m map<int, text>) WITH memtable = '%<s'"
                        .formatted(heap));
        node.cql()
                .execute(("CREATE MATERIALIZED VIEW ks.%s_view AS SELECT k, c, v FROM ks.%<s_viewed"
                                + " WHERE k IS NOT NULL AND c IS NOT NULL PRIMARY KEY (c, k) WITH memtable = '%<s'")
                        .formatted(heap));
        for (int c = 0; c < ROWS; c++) {
            insert(heap, 1, c, "deleted", "");
            insert(heap, 2, c, "overwritten", "");
            insert(heap, 3, c, "expired", " USING TTL 2");
            insert(heap, 4, c, "ranged", "");
            insert(heap + "_dropped", c, c, "dropped", "");
            insert(heap + "_truncated", c, c, "truncated", "");
            insert(heap + "_viewed", 2, c, "viewed", "");
            node.cql().execute("UPDATE ks." + heap + " SET old = ? WHERE k = 5 AND c = ?", secret("column"), c);
        }
        // One changed element of a large row is stored beside the row.
        Map<Integer, String> elements = IntStream.range(0, 2000)
                .boxed()
                .collect(Collectors.toMap(key -> key, key -> key == 7 ? secret("element") : "public " + key));
        node.cql().execute("INSERT INTO ks." + heap + "_maps (k, m) VALUES (0, ?)", elements);
    }

    private void insert(String table, int k, int c, String way, String using) {
        node.cql().execute("INSERT INTO ks." + table + " (k, c, v) VALUES (?, ?, ?)" + using, k, c, secret(way));
    }

    private void removeSecrets(String heap) {
        for (String table : List.of(heap, heap + "_viewed")) {
            IntStream.range(0, ROWS)
                    .forEach(c ->
                            node.cql().execute("UPDATE ks." + table + " SET v = 'public' WHERE k = 2 AND c = ?", c));
        }
        Stream.of(
                        "DELETE FROM ks.%s WHERE k = 1",
                        "DELETE FROM ks.%s WHERE k = 4 AND c >= 0",
                        "UPDATE ks.%s_maps SET m[7] = 'public' WHERE k = 0",
                        "ALTER TABLE ks.%s DROP old",
                        "DROP TABLE ks.%s_dropped",
                        "TRUNCATE ks.%s_truncated")
                .forEach(statement -> node.cql().execute(statement.formatted(heap)));
    }

    private static String secret(String way) {
        return ("secret-" + way + " ").repeat(8);
    }

    private List<Path> heapFiles() {
        return Stream.of(node.heap(), memory.scratch(), node.data().resolve("pmem-heaps"))
                .flatMap(folder -> Folders.filesUnder(folder).stream())
                .filter(file -> file.getFileName().toString().matches("segment-\\d+|log"))
                .toList();
    }

    private void assertOnlyTheOwnerCanRead(Path expectedAmongThem) {
        assertThat(heapFiles())
                .contains(expectedAmongThem)
                .allSatisfy(file -> assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
                        .as("%s", file)
                        .isEqualTo("rw-------"));
    }

    private List<String> secretsInFiles() {
        List<Path> files = heapFiles();
        return WAYS.stream()
                .filter(way -> files.stream().anyMatch(file -> Folders.contains(file, "secret-" + way)))
                .toList();
    }
}
