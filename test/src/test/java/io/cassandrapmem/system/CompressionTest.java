package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** Follows the compression dictionaries of a node's tables through an operator's commands. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class CompressionTest {
    private static final int ROWS = 1200;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        NODE.start("--jvm", Node.PATIENT_WRITES).cql().createKeyspace(KEYSPACE);
    }

    @Test
    @Order(1)
    void aTableIsCompressedUnaskedAndItsReadsKeepTheShortPath() {
        Orders table = new Orders("unasked");

        long hits = table.figure("short_path_hits");
        table.assertHolds(0);
        assertThat(table.figure("short_path_hits") - hits).isGreaterThan(ROWS - 10);
        assertThat(NODE.tryPmemtool("status").orFail()).containsPattern("Partitions +Raw +Used");
    }

    @Test
    @Order(2)
    void garbagecollectReplacesTheDictionaryAndTruncateRemovesIt() {
        Orders table = new Orders("collected");
        IntStream.range(0, ROWS / 2).forEach(table::delete);

        NODE.nodetool("garbagecollect", KEYSPACE, table.name);
        table.assertHolds(ROWS / 2);
        assertThat(table.figure("dictionaries")).isOne();

        IntStream.range(ROWS / 2, ROWS - 1).forEach(table::delete);
        NODE.nodetool("garbagecollect", KEYSPACE, table.name);
        assertThat(table.figure("dictionaries")).isZero();
        table.assertHolds(ROWS - 1);

        Orders truncated = new Orders("truncated");
        NODE.cql().execute("TRUNCATE " + truncated);
        assertThat(truncated.figure("dictionaries")).isZero();
        assertThat(truncated.figure("used_bytes")).isZero();
    }

    @Test
    @Order(3)
    void aSpillWritesEveryRowAndAnAbsorbCompressesAgain() {
        Orders table = new Orders("spilled");

        NODE.spill(KEYSPACE, table.name);
        table.assertHolds(0);
        NODE.tryPmemtool("absorb", KEYSPACE, table.name).orFail();

        table.awaitCompressed();
        table.assertHolds(0);
    }

    @Test
    @Order(4)
    void aKilledNodesHeapIsSoundAndTheParameterDecompressesIt() {
        Orders table = new Orders("expanded");
        NODE.kill();
        assertThat(Script.run("pmemtool", List.of("check", NODE.heap().toString()))
                        .orFail())
                .contains("is sound");

        NODE.start("--pmem", "compression=false");

        table.assertHolds(0);
        eventually(() -> table.figure("dictionaries") == 0);
        assertThat(table.figure("used_bytes")).isEqualTo(table.figure("raw_bytes"));
        table.assertHolds(0);
    }

    @Test
    @Order(5)
    void aHotCopyIsCompressedToo() {
        NODE.stop();
        NODE.start("--pmem", "compression=true", "--pmem", "disk_copy=true", "--pmem", "destage_after=1s");
        Orders table = new Orders("tiered");

        table.assertHolds(0);
        assertThat(table.figure("hot_hits")).isGreaterThan(ROWS - 10);
        long abandons = table.figure("hot_abandons");
        NODE.nodetool("garbagecollect", KEYSPACE, table.name);
        assertThat(table.figure("hot_abandons")).isEqualTo(abandons + 1);
        table.assertHolds(0);
    }

    static String document(int k) {
        SplittableRandom random = new SplittableRandom(k);
        return IntStream.range(0, 30)
                .mapToObj(field ->
                        "\"field_%x\":%d".formatted(new SplittableRandom(field).nextLong(), random.nextInt(10)))
                .collect(Collectors.joining(",", "{", "}"));
    }

    private static void eventually(Callable<Boolean> condition) {
        await().atMost(Duration.ofMinutes(2)).until(condition);
    }

    /** A table of JSON documents, which has been filled and has been compressed. */
    private static final class Orders {
        final String name;

        Orders(String name) {
            this.name = name;
            NODE.cql().execute("CREATE TABLE " + this + " (k int PRIMARY KEY, v text) WITH memtable = 'pmem'");
            IntStream.range(0, ROWS)
                    .forEach(k -> NODE.cql().execute("INSERT INTO " + this + " (k, v) VALUES (?, ?)", k, document(k)));
            awaitCompressed();
        }

        void awaitCompressed() {
            eventually(() -> figure("dictionaries") == 1 && figure("used_bytes") < figure("raw_bytes") / 3);
        }

        void delete(int k) {
            NODE.cql().execute("DELETE FROM " + this + " WHERE k = ?", k);
        }

        void assertHolds(int firstKey) {
            PreparedStatement select = NODE.cql().session().prepare("SELECT v FROM " + this + " WHERE k = ?");
            for (int k = 0; k < ROWS; k++) {
                assertThat(NODE.cql()
                                .session()
                                .execute(select.bind(k))
                                .map(row -> row.getString(0))
                                .all())
                        .isEqualTo(k < firstKey ? List.of() : List.of(document(k)));
            }
        }

        long figure(String column) {
            return NODE.tableFigure(KEYSPACE, name, column);
        }

        @Override
        public String toString() {
            return KEYSPACE + "." + name;
        }
    }
}
