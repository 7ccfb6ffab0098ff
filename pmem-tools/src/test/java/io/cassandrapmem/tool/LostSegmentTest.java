package io.cassandrapmem.tool;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Sets;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.llpl.Place;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.schema.TableMetadataRef;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Exports a heap of three segments and several tables after a segment is lost. The heap has many blocks that the export
 * must leave out: freed versions of rows, deleted rows, and the uncollected rows of retired generations.
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class LostSegmentTest {
    private static final Pattern TEXT = Pattern.compile("<\\w+:-?\\d+:\\d+:v\\d+>");
    private static final List<String> TABLES = List.of("a", "b", "late");
    private static final int WIDE = -1;
    private static final int SMALL_BYTES = 100;

    @TempDir(factory = Place.Disk.class)
    private static Path original;

    /** The current test's temporary folder, which holds its copy of the heap. */
    private Path root;

    private Path directory;
    private String bootId;
    private Heap heap;
    private Store store;
    private final Map<String, PlainTable> tables = new HashMap<>();
    private final Map<String, TableMetadata> schemas = new HashMap<>();
    /** The text at the start of each live row's value, by table, partition and row. */
    private final Map<String, String> live = new TreeMap<>();

    private int version;
    private String output;

    /** Builds the heap that every test copies. The heap is reopened with a larger size twice, to get small segments. */
    @BeforeAll
    void load() {
        RandomRows.initializeCassandra();
        directory = original;
        open(32);
        for (String table : List.of("a", "b", "dropped")) {
            IntStream.range(0, 300).forEach(partition -> insert(table, partition, 0, SMALL_BYTES));
            IntStream.range(0, 100).forEach(row -> insert(table, WIDE, row, 200));
        }
        fillSegmentAndOpen(0, 22, 46);
        churn(300, 300);
        fillSegmentAndOpen(22, 28, 90);
        churn(600, 700);

        // Writes enough wide partitions for their small blocks to fill the free space in the earlier segments.
        for (int partition = 0; partition < 1200; partition++) {
            for (int row = 0; row < 4; row++) {
                insert("wide", partition, row, 2200);
            }
            tables.get("wide").deleteRange(partition, 2, 2);
            live.remove("wide:" + partition + ":2");
        }
        retire("dropped");

        // After a restart, the number of the newest generation is used again while its rows await collection.
        IntStream.range(0, 50).forEach(partition -> insert("truncated", partition, 0, 900));
        long number = tables.get("truncated").generation().number();
        retire("truncated");
        open(90);
        insert("truncated", 1000, 0, 900);
        assertThat(tables.get("truncated").generation().number()).isEqualTo(number);
        assertThat(new HeapPath(directory).segments()).hasSize(3);
        heap.close();
    }

    @BeforeEach
    void copy(@TempDir(factory = Place.Disk.class) Path folder) throws IOException {
        root = folder;
        directory = original;
        bootId = null;
        goOnWithCopy("heap");
    }

    @AfterEach
    void close() {
        heap.close();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void everySmallPartitionInTheOtherSegmentsIsSavedAndNothingThatWasDeleted(int lost) throws IOException {
        Set<String> inLost = textsIn(lost);
        Files.delete(segment(lost));

        Set<String> exported = export();
        assertThat(output).contains(segment(lost) + ": the file is missing", "is incomplete");
        Set<String> due = live.values().stream()
                .filter(text -> !inLost.contains(text) && !text.matches("<(ballast:|wide:|.*:-1:).*"))
                .collect(Collectors.toSet());
        assertThat(due).hasSizeGreaterThan(1000);
        assertThat(Sets.difference(due, exported)).isEmpty();
        assertThat(exported.stream().filter(text -> text.startsWith("<wide")).count())
                .isPositive();
        assertThat(root.resolve("out/ks/dropped")).doesNotExist();
        assertThat(root.resolve("out/ks/a/schema.cql")).content().contains("ks.a");

        run("info");
        assertThat(output).contains("ks.a", "ks.late", "is not whole").doesNotContain("ks.dropped");
        run("check");
        assertThat(output).contains("the file is missing", "finding");
    }

    @Test
    void afterAKillTheSegmentsNeedNoJournal() throws IOException {
        open(90);
        goOnWithCopy("crashed");
        Files.delete(segment(0));
        assertThat(export().size()).isGreaterThan(1000);
    }

    @Test
    void afterAPowerLossNoRowIsSavedUnlessTheRiskIsAccepted() throws IOException {
        bootId = "an earlier boot";
        open(90);
        goOnWithCopy("crashed");
        Files.delete(segment(0));

        assertThat(export()).isEmpty();
        assertThat(output).contains("--unverified", "is incomplete");
        assertThat(export("--unverified").size()).isGreaterThan(1000);
    }

    @Test
    void aStaleSegmentAmongTheOthersIsRefused() throws IOException {
        open(90);
        heap.close();
        Files.copy(original.resolve(segment(1).getFileName()), segment(1), StandardCopyOption.REPLACE_EXISTING);
        Files.delete(segment(0));

        run("export", root + "/out");
        assertThat(output).contains(segment(1).toString(), "a stale copy");
        assertThat(root.resolve("out")).doesNotExist();
    }

    @Test
    void strayPartitionsComeInSortedBatchesOfBoundedSize() throws IOException {
        Files.delete(segment(0));
        List<Integer> sizes = new ArrayList<>();
        PrintStream ignored = new PrintStream(new ByteArrayOutputStream(), true, UTF_8);
        try (OfflineHeap offline = new OfflineHeap(directory, new Console(ignored, ignored))) {
            new StrayPartitions(offline.store, 16 << 10, (generation, strays) -> {
                        assertThat(strays.stream().map(stray -> stray.key()).toList())
                                .isSortedAccordingTo(Arrays::compareUnsigned);
                        sizes.add(strays.size());
                    })
                    .sweep(offline.findings);
        }
        assertThat(sizes).hasSizeGreaterThan(10).allMatch(size -> size <= 128);
    }

    private void fillSegmentAndOpen(int firstPartition, int endPartition, int mebibytes) {
        open(mebibytes);
        IntStream.range(firstPartition, endPartition + 3)
                .forEach(partition -> insert("ballast", firstPartition + partition, 0, 1 << 20));
        heap.tidy();
    }

    /**
     * Inserts, overwrites and deletes partitions. Each call uses a new {@code valueBytes}, so that no page of an
     * earlier segment has room for the new blocks.
     */
    private void churn(int firstPartition, int valueBytes) {
        for (String table : Stream.concat(TABLES.stream(), Stream.of("dropped")).toList()) {
            for (int partition = firstPartition; partition < firstPartition + 300; partition++) {
                insert(table, partition, 0, valueBytes);
                if (partition % 3 == 0) {
                    insert(table, partition, 0, valueBytes);
                } else if (partition % 10 == 1) {
                    tables.get(table).deletePartition(partition);
                    live.remove(table + ":" + partition + ":0");
                }
            }
        }
    }

    private void open(int mebibytes) {
        if (heap != null) {
            heap.close();
        }
        HeapOptions options = new HeapOptions((long) mebibytes << 20)
                .durability(Durability.PROCESS)
                .shards(2)
                .withoutThreads();
        heap = Heap.open(LlplMedium.open(new HeapPath(directory)), bootId == null ? options : options.bootId(bootId));
        store = Store.open(heap, occupied -> {});
        tables.clear();
        for (Generation generation : store.generations()) {
            String name = generation.format().metadata().name;
            generation.useSchema(() -> schemas.get(name));
            tables.put(name, new PlainTable(generation, new FakeClock()));
        }
    }

    private void insert(String table, int partition, int row, int valueBytes) {
        TableMetadata schema = schemas.computeIfAbsent(
                table,
                name -> TableMetadata.builder("ks", name, TableId.generate())
                        .partitioner(PlainTable.METADATA.partitioner)
                        .addPartitionKeyColumn("pk", BytesType.instance)
                        .addClusteringColumn("ck", Int32Type.instance)
                        .addRegularColumn("v", BytesType.instance)
                        .build());
        String key = table + ":" + partition + ":" + row;
        String text = "<" + key + ":v" + ++version + ">";
        tables.computeIfAbsent(table, name -> new PlainTable(store.newGeneration(() -> schema), new FakeClock()))
                .usingTimestamp(2L * version)
                .insert(
                        partition,
                        IntStream.of(row),
                        ByteBuffer.wrap(Arrays.copyOf(text.getBytes(UTF_8), valueBytes)),
                        Cell.NO_TTL);
        live.put(key, text);
    }

    private void retire(String table) {
        Generation generation = tables.remove(table).generation();
        generation.retire();
        generation.discard();
        live.keySet().removeIf(key -> key.startsWith(table + ":"));
    }

    private void goOnWithCopy(String name) throws IOException {
        Path copy = Files.createDirectory(root.resolve(name));
        for (Path file : MoreFiles.listFiles(directory)) {
            Files.copy(file, copy.resolve(file.getFileName()));
        }
        directory = copy;
    }

    private Path segment(int number) {
        return directory.resolve("segment-000" + number);
    }

    private Set<String> textsIn(int segment) throws IOException {
        return TEXT.matcher(Files.readString(segment(segment), ISO_8859_1))
                .results()
                .map(MatchResult::group)
                .collect(Collectors.toSet());
    }

    /** Runs a pmemtool subcommand and saves its output. The subcommand must fail, because a segment is missing. */
    private void run(String subcommand, String... more) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        PrintStream stream = new PrintStream(bytes, true, UTF_8);
        try {
            Program.run(
                    new PmemTool(),
                    new Console(stream, stream),
                    Stream.concat(Stream.of(subcommand, directory.toString()), Stream.of(more))
                            .toArray(String[]::new));
            throw new AssertionError("It succeeded: " + bytes.toString(UTF_8));
        } catch (Refusal e) {
            output = bytes.toString(UTF_8) + e.getMessage();
        }
    }

    /**
     * Exports the heap, and returns the texts of the live rows in the export. Asserts that each row is the latest
     * version and is in the folder of its own table.
     */
    private Set<String> export(String... options) throws IOException {
        Path out = root.resolve("out" + String.join("", options));
        run(
                "export",
                Stream.concat(Stream.of(out.toString()), Stream.of(options)).toArray(String[]::new));
        Set<String> texts = new HashSet<>();
        for (Path file : MoreFiles.fileTraverser().breadthFirst(out)) {
            if (file.toString().endsWith("-Data.db")) {
                String table = file.getParent().getFileName().toString();
                List<String> inFile = read(file, table);
                assertThat(inFile).allMatch(text -> text.startsWith("<" + table + ":"));
                texts.addAll(inFile);
            }
        }
        assertThat(Sets.difference(texts, Set.copyOf(live.values())))
                .as("rows that are not live")
                .isEmpty();
        return texts;
    }

    private List<String> read(Path dataFile, String table) {
        SSTableReader sstable = SSTableReader.openNoValidation(
                null,
                Descriptor.fromFileWithComponent(new File(dataFile), "ks", table).left,
                TableMetadataRef.forOfflineTools(schemas.get(table)));
        List<String> texts = new ArrayList<>();
        try (ISSTableScanner scanner = sstable.getScanner()) {
            scanner.forEachRemaining(partition -> tables.get("a")
                    .values(partition)
                    .values()
                    .forEach(value ->
                            texts.add(UTF_8.decode(value.duplicate()).toString().trim())));
        } finally {
            sstable.selfRef().release();
        }
        return texts;
    }
}
