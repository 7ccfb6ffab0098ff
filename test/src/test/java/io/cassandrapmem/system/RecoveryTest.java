package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.datastax.oss.driver.api.core.DriverException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * Loses or damages one node's heap in several ways, and tests the operator's recovery from each. The node is stopped
 * between tests.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class RecoveryTest {
    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static final Path SEGMENT = NODE.heap().resolve("segment-0000");
    private static final Path RECORDS = NODE.directory().resolve("data/pmem-heaps");
    private static final Path SAVED = RECORDS.resolve("pmem.saved");
    private static final Path EARLY_COPY = NODE.scratch().resolve("early-copy");

    private static final String DOOMED = "the one value that is damaged";

    private static SampleTable table;
    private static SampleTable spilled;
    private static SampleTable bystander;

    @BeforeAll
    static void loadAndStop() throws IOException {
        NODE.start("--pmem", "size=32MiB", "--pmem", "save_on_drain=true");
        NODE.cql().createKeyspace(SampleTable.KEYSPACE);
        table = SampleTable.loaded(NODE, "resident", Memtable.PMEM);
        table.overwrite(5, 1, DOOMED);
        spilled = SampleTable.loaded(NODE, "spilled", Memtable.PMEM);
        bystander = SampleTable.loaded(NODE, "bystander", Memtable.STOCK);
        NODE.spill(SampleTable.KEYSPACE, spilled.name);
        assertThat(refusal("reset", NODE.scratch() + "/elsewhere", NODE.directory() + "/data"))
                .contains("Stop the node first");
        NODE.stop();
        Files.copy(SEGMENT, EARLY_COPY);
        assertThat(pmemtool("info", NODE.heap().toString()).orFail()).contains("ks.resident");
        assertThat(pmemtool("check", NODE.heap().toString()).orFail()).contains("is sound");
    }

    @Test
    @Order(1)
    void aSavedHeapIsRestoredOnceAndItsExportLoadsIntoAStockTable() throws IOException {
        Path out = NODE.scratch().resolve("out");
        pmemtool("export", NODE.heap().toString(), out.toString()).orFail();
        Folders.delete(NODE.heap());

        NODE.start();

        table.assertIntact();
        assertThat(SAVED).doesNotExist();
        SampleTable stock = new SampleTable(NODE, "stock", Memtable.STOCK);
        NODE.nodetool("import", SampleTable.KEYSPACE, stock.name, out + "/ks/resident");
        assertThat(stock.select(stock.toString())).containsExactlyInAnyOrderElementsOf(table.entries());
        NODE.kill();

        Path aside = Files.move(SEGMENT, NODE.scratch().resolve("aside"));
        assertRefused("is missing", "pmemtool reset");
        Files.move(aside, SEGMENT);
    }

    @Test
    @Order(2)
    void aHeapThatIsStaleCutShortOrAnothersIsRefusedUnchanged() throws IOException {
        Path aside = Files.move(SEGMENT, NODE.scratch().resolve("aside"));
        Files.copy(EARLY_COPY, SEGMENT);
        assertRefused("stale copy", "pmemtool reset");

        Files.write(SEGMENT, Arrays.copyOf(Files.readAllBytes(aside), 9 << 20));
        assertRefused("cut short", "pmemtool export");

        Files.delete(SEGMENT);
        Heap.open(
                        LlplMedium.open(new HeapPath(NODE.heap())),
                        new HeapOptions(HeapOptions.MIN_SIZE_BYTES).durability(Durability.PROCESS))
                .close();
        assertRefused("belongs to another node", "pmemtool reset");
        Files.move(aside, SEGMENT, StandardCopyOption.REPLACE_EXISTING);
    }

    @Test
    @Order(3)
    void aCopiedHeapOpensAndItsDamageFailsTheReadUntilItIsScrubbed() throws IOException {
        Path copy = Files.createDirectory(NODE.scratch().resolve("copy"));
        String content = Files.readString(SEGMENT, StandardCharsets.ISO_8859_1);
        Files.writeString(
                copy.resolve("segment-0000"),
                content.replace(DOOMED, DOOMED.toUpperCase(Locale.ROOT)),
                StandardCharsets.ISO_8859_1);

        NODE.start("--pmem", "directory=" + copy);

        spilled.assertIntact();
        assertThatThrownBy(() -> table.select(table + " WHERE p = 5")).isInstanceOf(DriverException.class);
        assertThat(NODE.tryNodetool("verify", "--force", SampleTable.KEYSPACE, table.name)
                        .output())
                .contains("Damage in " + copy);
        NODE.nodetool("verify", "--force", SampleTable.KEYSPACE, spilled.name);

        NODE.nodetool("scrub", SampleTable.KEYSPACE, table.name);
        NODE.awaitAbsorbed(SampleTable.KEYSPACE, table.name);
        assertThat(table.select(table.toString()))
                .containsExactlyInAnyOrderElementsOf(table.entries(entry -> entry.p() != 5));
        NODE.stop();
        assertThat(NODE.log()).contains("Damage in " + copy.resolve("segment-0000"));
    }

    @Test
    @Order(4)
    void afterAResetTheNodeServesOnlyOnceItHasJoinedAndWithoutItsOldSSTables() {
        String steps = pmemtool("reset", "--dir", NODE.directory().toString()).orFail();
        assertThat(steps).contains("Set aside: " + NODE.scratch(), "repair --full");
        assertThat(NODE.refusedStart("--jvm", "-Dcassandra.join_ring=false")).contains("its heap was reset");

        NODE.start("--jvm", "-Dcassandra.join_ring=false", "--jvm", "-Dcassandra.start_native_transport=false");

        NODE.nodetool("repair", "--full", SampleTable.KEYSPACE);
        assertThat(RECORDS.resolve("pmem.refill")).exists();
        NODE.tryPmemtool("join").orFail();
        assertThat(RECORDS.resolve("pmem.refill")).doesNotExist();
        assertThat(table.select(table.toString())).isEmpty();
        assertThat(spilled.select(spilled.toString())).isEmpty();
        assertThat(NODE.snapshotFiles(SampleTable.KEYSPACE, spilled.name, "before-reset-[^/]*"))
                .anyMatch(file -> file.toString().endsWith("-Data.db"));
        bystander.assertIntact();
    }

    private static void assertRefused(String... words) {
        List<Long> before = checksums();
        assertThat(NODE.refusedStart()).contains(SEGMENT.toString()).contains(words);
        assertThat(checksums()).isEqualTo(before);
    }

    private static List<Long> checksums() {
        return Stream.of(NODE.heap(), NODE.directory().resolve("data"))
                .flatMap(folder -> Folders.filesUnder(folder).stream())
                .map(Folders::checksum)
                .toList();
    }

    private static String refusal(String... arguments) {
        Script run = pmemtool(arguments);
        assertThat(run.succeeded()).as(run.output()).isFalse();
        assertThat(run.output()).containsOnlyOnce("error: ").doesNotContain("\tat ");
        return run.output();
    }

    private static Script pmemtool(String... arguments) {
        return Script.run("pmemtool", List.of(arguments));
    }
}
