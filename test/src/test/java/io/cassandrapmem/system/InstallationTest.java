package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Tests that a node refuses to start if a part of its installation is missing. Such a node would serve its tables as
 * empty, or miss rows in a repair.
 */
class InstallationTest {
    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static SampleTable table;
    private static List<String> commandLine;

    @BeforeAll
    static void loadAndStop() {
        NODE.start().cql().createKeyspace(SampleTable.KEYSPACE);
        table = SampleTable.loaded(NODE, "untouched", Memtable.PMEM);
        commandLine = NODE.commandLine();
        NODE.stop();
    }

    @AfterAll
    static void theRowsAreStillThere() {
        NODE.start();
        table.assertIntact();
    }

    @Test
    void theJarsOnANodesClassPathHoldNoToolCode() throws IOException {
        List<String> entries = new ArrayList<>();
        for (String folder : commandLine.get(commandLine.indexOf("-cp") + 1).split(":")) {
            for (Path file : Folders.filesUnder(Path.of(folder).getParent())) {
                try (JarFile jar = new JarFile(file.toFile())) {
                    jar.stream().map(JarEntry::getName).forEach(entries::add);
                }
            }
        }

        assertThat(entries.contains("io/cassandrapmem/PmemMemtable.class")).isTrue();
        assertThat(entries.stream()
                        .filter(name -> name.matches("(picocli|io/cassandrapmem/(cli|local|tool|install))/.*")))
                .isEmpty();
    }

    @Test
    void withoutTheEngine() {
        assertThat(refusal(path -> path.replaceFirst("[^:]*/engine/\\*:", "")))
                .contains("the engine is not on the class path", "pmem-engine");
    }

    @Test
    void withoutTheOverlay() {
        assertThat(refusal(path -> path.replaceFirst("[^:]*/overlay/\\*:", "")))
                .containsAnyOf("needs its overlay", "pmem-holds-rows.db");
    }

    @Test
    void withTheOverlayAfterCassandra() {
        assertThat(refusal(path -> path.replaceFirst("([^:]*):(.*)", "$2:$1")))
                .containsAnyOf("needs its overlay", "pmem-holds-rows.db");
    }

    @Test
    void withAnotherCassandra() throws IOException {
        Path classes = NODE.scratch().resolve("classes");
        Path config = Files.createDirectories(classes.resolve("org/apache/cassandra/config"));
        Files.writeString(config.resolve("version.properties"), "CassandraVersion=5.0.2\n");

        assertThat(refusal(path -> classes + ":" + path)).contains("built for Cassandra 5.0.9", "this is 5.0.2");
    }

    @Test
    void asPlainCassandra() {
        assertThat(NODE.refusedStart("--stock")).contains("pmem-holds-rows.db");
    }

    @Test
    void withTheHeapsConfigurationGivenToAnotherMemtable() {
        assertThat(NODE.refusedStart("--set", "memtable={configurations: {pmem: {class_name: TrieMemtable}}}"))
                .contains("'pmem' holds rows", "ALTER");
    }

    /**
     * Runs the node's last command line with a changed class path, asserts that the start fails, and returns all that
     * the node printed and logged.
     */
    private static String refusal(UnaryOperator<String> change) {
        List<String> command = new ArrayList<>(commandLine);
        int classPath = command.indexOf("-cp") + 1;
        command.set(classPath, change.apply(command.get(classPath)));
        assertThat(command).isNotEqualTo(commandLine);
        int logged = NODE.log().length();

        Script start = Script.run(command);

        assertThat(start.succeeded()).as(start.output()).isFalse();
        return start.output() + NODE.log().substring(logged);
    }
}
