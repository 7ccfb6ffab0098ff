package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests the release tarball, unpacked under a path that has a space, and without a working Maven. */
class ReleaseTest {
    private static final Path EARLIER = Script.ROOT.resolve("test/target/earlier-cassandra");
    private static final Path EARLIER_JAR = EARLIER.resolve("cassandra-all-5.0.8.jar");
    private static final Path EARLIER_SOURCES = EARLIER.resolve("cassandra-all-5.0.8-sources.jar");

    private static Path scratch;
    private static Path release;

    @BeforeAll
    static void packageAndUnpack() throws IOException {
        List<String> output = Script.run("package", List.of()).orFail().lines().toList();
        scratch = Folders.createIn(Medium.FILE.parent);
        Path place = Files.createDirectory(scratch.resolve("any where"));
        Script.run(List.of("tar", "-xf", output.get(output.size() - 1), "-C", place.toString()))
                .orFail();
        assertThat(place.toFile().list()).hasSize(1);
        release = place.toFile().listFiles()[0].toPath();
        Files.createSymbolicLink(scratch.resolve("mvn"), Path.of("/bin/false"));
    }

    @AfterAll
    static void delete() {
        Folders.delete(scratch);
    }

    @Test
    void itHasTheScriptsTheLicencesAndTheLibrary() {
        assertThat(release.resolve("scripts").toFile().list())
                .containsExactlyInAnyOrder(
                        "bench", "cqlsh", "install", "lib", "node", "nodetool", "pmemtool", "quickstart", "stress");
        assertThat(release.resolve("licenses/THIRD-PARTY.txt")).content().contains("cassandra-all", "llpl", "netty");
        assertThat(Folders.filesUnder(release))
                .map(file -> release.relativize(file).toString())
                .contains("LICENSE", "NOTICE", "licenses/llpl.txt", "licenses/cassandra-stress/NOTICE.txt")
                .anyMatch(file -> file.matches("licenses/cassandra-all-.*/NOTICE.txt"))
                .anyMatch(file -> file.matches("maven/.*/art-index-.*-sources.jar"))
                .anyMatch(file -> file.matches("maven/.*/art-index-.*-javadoc.jar"));
    }

    @Test
    void theQuickstartPasses() {
        assertThat(run("quickstart", "--partitions", "100", "--address", Node.ADDRESS, "--in", scratch.toString())
                        .orFail())
                .contains("Every row is there");
    }

    @Test
    void aStockNodeGetsTheEngineIsUpgradedAndLeavesAgainWithItsRowsAndItsFiles() throws IOException {
        Path libraries = release.resolve("lib/cassandra");
        try (ExistingCassandra node = new ExistingCassandra(libraries, EARLIER_JAR)) {
            String home = node.home.toString();
            List<String> original = node.installedFiles();
            node.start();
            node.cql.createKeyspace(SampleTable.KEYSPACE);
            SampleTable table = new SampleTable(node.cql, "moved", "default");
            table.load();
            run("install", home, "--sources", EARLIER_SOURCES.toString(), "--pmem", "size=64MiB")
                    .orFail();
            node.stop();

            node.start();
            node.cql.execute("ALTER TABLE " + table + " WITH memtable = 'pmem'");
            await().atMost(Duration.ofMinutes(2))
                    .until(() -> table.usage().getInt("sstables") == 0
                            && table.usage().getLong("partitions") > 0);
            table.load();
            node.kill();
            assertThat(run("install", home, "--uninstall").output()).contains("holds rows");

            node.changeTo(Folders.filesUnder(libraries).stream()
                    .filter(jar -> jar.toString().contains("cassandra-all"))
                    .findAny()
                    .orElseThrow());
            assertThat(node.tryStart()).isFalse();
            assertThat(node.output()).contains("built for Cassandra 5.0.8", "scripts/install");
            run("install", home).orFail();
            assertTheOfflineToolsTellTheTruth(node);
            node.start();
            table.assertIntact();
            assertThat(table.usage().getInt("sstables")).isZero();

            node.cql.execute("ALTER TABLE " + table + " WITH memtable = 'default'");
            await().atMost(Duration.ofMinutes(2)).until(() -> table.usage() == null);
            assertThat(run("install", home, "--uninstall").output()).contains("is running");
            node.stop();
            run("install", home, "--uninstall").orFail();
            assertThat(node.installedFiles()).isEqualTo(original);
            node.start();
            table.assertIntact();
        }
    }

    private static void assertTheOfflineToolsTellTheTruth(ExistingCassandra node) throws IOException {
        String[] table = {SampleTable.KEYSPACE, "moved"};
        assertThat(node.runTool("StandaloneVerifier", "-f", table[0], table[1]).orFail())
                .containsPattern("Verified [1-9]\\d* partitions of .*moved in the heap")
                .doesNotContain("Invalid memtable", "Exception", "WARNING");
        for (String tool : List.of("StandaloneUpgrader", "StandaloneSSTableUtil")) {
            assertThat(node.runTool(tool, table).orFail())
                    .containsOnlyOnce("moved keeps its rows in a pmem heap")
                    .doesNotContain("Exception");
        }

        Path segment = node.home.resolve("data/data/pmem-heaps/pmem.heap/segment-0000");
        Path aside = Files.move(segment, segment.resolveSibling("aside"));
        Script verify = node.runTool("StandaloneVerifier", "-f", table[0], table[1]);
        Files.move(aside, segment);
        assertThat(verify.status()).isOne();
        assertThat(verify.output()).contains("are not verified");
    }

    @Test
    void theEngineCanBeRebuiltForTheOldestCassandraThatTheInstallerAccepts() throws IOException {
        String sources = EARLIER.resolve("cassandra-all-5.0.7-sources.jar").toString();
        try (ExistingCassandra node =
                new ExistingCassandra(release.resolve("lib/cassandra"), EARLIER.resolve("cassandra-all-5.0.7.jar"))) {
            assertThat(run("install", node.home.toString(), "--sources", sources)
                            .orFail())
                    .contains("Rebuilding the overlay for Cassandra 5.0.7", "Done.");
        }
    }

    @Test
    void aCassandraThatThePatchesDoNotFitOrThatHasNoSourcesAtHandIsLeftAlone() throws IOException {
        Path sources = Files.copy(EARLIER_SOURCES, scratch.resolve(EARLIER_SOURCES.getFileName()));
        try (FileSystem jar = FileSystems.newFileSystem(sources)) {
            Path daemon = jar.getPath("org/apache/cassandra/service/CassandraDaemon.java");
            Files.writeString(daemon, Files.readString(daemon).replace("tryMlockall", "renamed"));
        }
        try (ExistingCassandra node = new ExistingCassandra(release.resolve("lib/cassandra"), EARLIER_JAR)) {
            List<String> original = node.installedFiles();

            assertThat(run("install", node.home.toString()).output()).contains("error: ", "--sources");
            assertThat(run("install", node.home.toString(), "--sources", sources.toString())
                            .output())
                    .contains("error: this engine does not fit Cassandra 5.0.8", "01-start.patch");
            assertThat(node.installedFiles()).isEqualTo(original);
        }
    }

    private static Script run(String script, String... arguments) {
        Stream<String> command = Stream.of(
                "env",
                "PATH=" + scratch + ":" + System.getenv("PATH"),
                release.resolve("scripts").resolve(script).toString());
        return Script.run(Stream.concat(command, Stream.of(arguments)).toList());
    }
}
