package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import com.datastax.oss.driver.api.core.cql.Row;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.ClassOrderer;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestClassOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that a start with bad options prints one message and changes nothing: the node later starts with all its rows.
 */
@TestClassOrder(ClassOrderer.OrderAnnotation.class)
class ConfigurationTest {
    private static final long SIZE_BYTES = 64L << 30;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static SampleTable table;

    @BeforeAll
    static void startAndLoad() {
        NODE.start("--pmem", "size=64GiB").cql().createKeyspace(SampleTable.KEYSPACE);
        table = SampleTable.loaded(NODE, "untouched", Memtable.PMEM);
    }

    @Nested
    @Order(1)
    class WhileTheNodeRuns {
        @Test
        void theHeapHasTheSizeGivenAndKnowsItsMedium() {
            assertThat(heap().getLong("capacity_bytes")).isEqualTo(SIZE_BYTES);
            assertThat(heap().getString("medium")).isEqualTo("memory");
            assertThat(heap().getString("durability")).isEqualTo("process");
        }

        @Test
        void anotherNodeIsRefusedItsHeap() {
            // The second node uses the same address, with other ports.
            try (Node other = new Node(Medium.MEMORY)) {
                String message = other.refusedStart(
                        "--pmem", "directory=" + NODE.heap(),
                        "--pmem", "size=64GiB",
                        "--set", "native_transport_port=19042",
                        "--set", "storage_port=17000",
                        "--jvm",
                                "-Dcassandra.jmx.local.port=" + (17_200 + Math.floorMod(Node.ADDRESS.hashCode(), 256)));

                assertThat(message).contains(NODE.heap().toString(), "in use");
                assertThat(other.directory().resolve("data")).doesNotExist();
            }
            table.load();
            table.assertIntact();
        }
    }

    @Nested
    @Order(2)
    class AStartIsRefused {
        @BeforeAll
        static void stop() {
            NODE.stop();
        }

        @Test
        void forAnUnknownParameter() {
            assertThat(refusal("--pmem", "sise=1GiB")).contains("sise", "size", "directory", "durability");
        }

        @Test
        void forASizeThatIsNotOne() {
            assertThat(refusal("--pmem", "size=plenty")).contains("size", "plenty", "GiB");
        }

        @Test
        void forADirectoryThatCannotBeMade() throws IOException {
            // A regular file blocks the path, because missing permissions would not stop root.
            Path file = Files.createFile(NODE.scratch().resolve("file"));
            assertThat(refusal("--pmem", "directory=" + file.resolve("heap")))
                    .containsPattern("error: .*" + file)
                    .contains("directory");
        }

        @Test
        void forPowerDurabilityOnTmpfs() {
            assertThat(refusal("--pmem", "durability=power")).contains("durability", "power", "process");
        }

        @Test
        void forTheEngineAsTheDefaultMemtable() {
            assertThat(refusal("--set", "memtable={configurations: {default: {inherits: pmem}}}"))
                    .contains("default", "system", "WITH memtable");
        }

        @Test
        void forAPortInUse() throws IOException {
            try (ServerSocket occupant = new ServerSocket(Cql.PORT, 1, InetAddress.getByName(Node.ADDRESS))) {
                assertThat(refusal()).contains(Integer.toString(occupant.getLocalPort()), "in use", "--address");
            }
        }

        private static String refusal(String... options) {
            List<String> before = files();
            String message = NODE.refusedStart(options);
            assertThat(files()).isEqualTo(before);
            return message;
        }

        /** Returns the path and checksum of each of the node's files, except the logs. */
        private static List<String> files() {
            return Stream.of(NODE.directory(), NODE.scratch())
                    .flatMap(folder -> Folders.filesUnder(folder).stream())
                    .filter(file -> !file.startsWith(NODE.directory().resolve("logs")))
                    .map(file -> file + " " + Folders.checksum(file))
                    .toList();
        }
    }

    @Nested
    @Order(3)
    class Afterwards {
        @ParameterizedTest
        @ValueSource(strings = {"64 GB", "64g"})
        void theNodeStartsWithTheSizeSpeltAnotherWay(String size) {
            NODE.stop();
            NODE.start("--pmem", "size=" + size);

            table.assertIntact();
            assertThat(heap().getLong("capacity_bytes")).isEqualTo(SIZE_BYTES);
        }
    }

    private static Row heap() {
        return NODE.cql().execute("SELECT * FROM system_pmem.heaps").one();
    }
}
