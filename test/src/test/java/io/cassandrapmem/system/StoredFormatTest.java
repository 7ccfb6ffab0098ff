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
 * Starts a node on the files that each released format left in a power loss: a data directory, a heap with every kind
 * of stored structure, and a log whose tail the heap lacks. No fixture may ever change or go.
 */
class StoredFormatTest {
    static final Path FIXTURES = Script.ROOT.resolve("test/src/test/resources/formats");
    static final String[] OPTIONS = {"--pmem", "size=32MiB", "--set", "storage_compatibility_mode=NONE"};
    static final String ANSWERS = "answers.txt";

    static Stream<Path> fixtures() {
        return Folders.filesUnder(FIXTURES).stream();
    }

    /** Each query, and under it its rows. */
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
            List<String> expected = Files.readAllLines(zip.getPath(ANSWERS));
            String heap = node.heap().toString();
            assertThat(Script.run("pmemtool", List.of("export", heap, node.scratch() + "/export"))
                            .orFail())
                    .contains("All of the heap");

            node.start(OPTIONS);

            assertThat(answers(node.cql(), expected.stream().filter(line -> !line.startsWith(" ")))
                            .lines()
                            .toList())
                    .isEqualTo(expected);
            assertThat(node.log()).doesNotContain("ERROR", "Submitting index build");
            node.kill();
            assertThat(Script.run("pmemtool", List.of("check", heap)).orFail()).contains("is sound");
        }
    }
}
