package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Starts a node on a fixture of each released format. A fixture holds the files as a power loss would leave them: a
 * data directory, a heap with every kind of stored structure, and a log whose last commits are not yet in the heap's
 * segments. A fixture must never be changed or deleted.
 */
class StoredFormatTest {
    static final Path FIXTURES = Script.ROOT.resolve("test/src/test/resources/formats");
    static final String[] OPTIONS = {"--pmem", "size=32MiB", "--set", "storage_compatibility_mode=NONE"};
    static final Path DISK_COPY_FIXTURES = FIXTURES.resolveSibling("disk-copy-formats");
    static final String[] DISK_COPY_OPTIONS = Tiers.options("--pmem", "size=32MiB", "--pmem", "durability=power");
    static final String ANSWERS = "answers.txt";

    static Stream<Path> fixtures() {
        return Folders.filesUnder(FIXTURES).stream();
    }

    static Stream<Path> diskCopyFixtures() {
        return Folders.filesUnder(DISK_COPY_FIXTURES).stream();
    }

    /** Runs the queries, and returns a text that has each query followed by its rows, indented. */
    static String answers(Cql cql, Stream<String> queries) {
        return queries.flatMap(query ->
                        Stream.concat(Stream.of(query), cql.rows(query).stream().map(row -> "  " + row.getString(0))))
                .collect(Collectors.joining("\n", "", "\n"));
    }

    @ParameterizedTest
    @MethodSource("fixtures")
    void aNodeOpensItAndGivesTheSameAnswers(Path fixture) throws IOException {
        try (Node node = new Node(Medium.FILE);
                FileSystem zip = FileSystems.newFileSystem(fixture)) {
            Folders.copy(zip.getPath("heap"), node.heap());
            Folders.copy(zip.getPath("data"), node.directory().resolve("data"));
            String heap = node.heap().toString();
            assertThat(Script.run("pmemtool", List.of("export", heap, node.scratch() + "/export"))
                            .orFail())
                    .contains("All of the heap");

            node.start(OPTIONS);

            assertAnswers(node, zip);
            assertSound(node);
        }
    }

    @ParameterizedTest
    @MethodSource("diskCopyFixtures")
    void aNodeKeepsAHotCopyThatWasKilledInMidFillAndFinishesTheFills(Path fixture) throws IOException {
        try (Node node = new Node(Medium.FILE);
                FileSystem zip = FileSystems.newFileSystem(fixture)) {
            Folders.copy(zip.getPath("heap"), node.heap());
            Folders.copy(zip.getPath("data"), node.data());
            Folders.copy(zip.getPath("commitlog"), node.directory().resolve("commitlog"));
            Tiers tiers = new Tiers(node, SampleTable.KEYSPACE);

            node.start(DISK_COPY_OPTIONS);

            assertAnswers(node, zip);
            Tiers.eventually(() -> {
                long misses = tiers.figures("hot").getLong("hot_misses");
                assertAnswers(node, zip);
                assertThat(tiers.figures("hot").getLong("hot_misses")).isEqualTo(misses);
            });
            assertThat(tiers.figures("hot").getLong("hot_fills"))
                    .as("fills of the 600 imported rows")
                    .isBetween(1L, 599L);
            tiers.verify("hot");
            assertSound(node);
        }
    }

    private static void assertAnswers(Node node, FileSystem zip) throws IOException {
        List<String> expected = Files.readAllLines(zip.getPath(ANSWERS));
        assertThat(answers(node.cql(), expected.stream().filter(line -> !line.startsWith(" ")))
                        .lines()
                        .toList())
                .isEqualTo(expected);
    }

    private static void assertSound(Node node) {
        assertThat(node.log()).doesNotContain("ERROR", "Submitting index build");
        node.kill();
        assertThat(Script.run("pmemtool", List.of("check", node.heap().toString()))
                        .orFail())
                .contains("is sound");
    }
}
