package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests that Cassandra's guardrails and samplers see a table in a heap as they see a stock table. */
class GuardrailsTest {
    private static final String DIAGNOSTICS = "org.apache.cassandra.diag:type=DiagnosticEventService";
    private static final String GUARDRAIL_EVENT = "org.apache.cassandra.db.guardrails.GuardrailEvent";

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        // Guardrails exempt a superuser, which every client is without authentication.
        NODE.startWithAuthentication(
                "--set", "partition_size_warn_threshold=64KiB",
                "--set", "partition_tombstones_warn_threshold=100",
                "--set", "collection_size_warn_threshold=8KiB",
                "--set", "items_per_collection_warn_threshold=50",
                "--set", "read_consistency_levels_warned=[LOCAL_ONE]",
                "--set", "diagnostic_events_enabled=true",
                // A request leaves the short path to reload an expired permission.
                "--set", "roles_validity=1h",
                "--set", "permissions_validity=1h");
        NODE.cql().createKeyspace(KEYSPACE);
        NODE.cql().execute("GRANT SELECT ON KEYSPACE ks TO " + Node.USER);
    }

    @Test
    void theGuardrailsOfAFlushWarnAboutThePartitionsThatStockWarnsAbout() throws IOException {
        for (String memtable : List.of("trie", "pmem")) {
            String table = "ks.on_" + memtable;
            NODE.cql()
                    .execute("CREATE TABLE " + table
                            + " (k text, c int, v blob, s set<text>, PRIMARY KEY (k, c)) WITH memtable = '" + memtable
                            + "'");
            write(table, "UPDATE %s SET v = ? WHERE k = 'large' AND c = ?", 80, 1000);
            write(table, "UPDATE %s SET v = ? WHERE k = 'fair' AND c = ?", 50, 1000);
            // The raw size of these small rows is above the threshold, and their size in an SSTable is not.
            write(table, "UPDATE %s SET v = ? WHERE k = 'series' AND c = ?", 1500, 4);
            for (int n = 0; n < 120; n++) {
                NODE.cql().execute("DELETE FROM " + table + " WHERE k = 'graveyard' AND c = ?", n);
                NODE.cql().execute("DELETE FROM " + table + " WHERE k = 'few' AND c = ?", n % 90);
                NODE.cql().execute("UPDATE " + table + " SET s = s + ? WHERE k = 'many' AND c = 0", Set.of("" + n));
                NODE.cql()
                        .execute(
                                "UPDATE " + table + " SET s = s + ? WHERE k = 'heavy' AND c = 0",
                                Set.of((n % 20 + " ").repeat(200)));
            }
        }

        NODE.nodetool("flush", KEYSPACE);

        List<String> expected = List.of(
                "collection_size heavy",
                "items_per_collection many",
                "partition_size large",
                "partition_tombstones graveyard");
        assertThat(warningsAbout("on_trie")).containsExactlyInAnyOrderElementsOf(expected);
        assertThat(warningsAbout("on_pmem")).containsExactlyInAnyOrderElementsOf(expected);

        try (Jmx jmx = new Jmx(NODE)) {
            jmx.invoke("org.apache.cassandra.db:type=Guardrails", "setPartitionSizeThreshold", "40KiB", "1GiB");
        }
        NODE.nodetool("flush", KEYSPACE);
        assertThat(warningsAbout("on_pmem")).doesNotContain("partition_size fair");
        NODE.nodetool("compact", KEYSPACE, "on_pmem");
        assertThat(warningsAbout("on_pmem")).contains("partition_size fair");

        write("ks.on_pmem", "UPDATE %s SET v = ? WHERE k = 'unflushed' AND c = ?", 80, 1000);
        await().atMost(Duration.ofMinutes(3))
                .until(() -> warningsAbout("on_pmem").contains("partition_size unflushed"));
    }

    private static void write(String table, String statement, int rows, int valueBytes) {
        PreparedStatement update = NODE.cql().session().prepare(statement.formatted(table));
        IntStream.range(0, rows).forEach(c -> NODE.cql().session().execute(update.bind(Blobs.value(c, valueBytes), c)));
    }

    /** Returns the guardrail and the partition key of each warning. */
    private static List<String> warningsAbout(String table) {
        Pattern warning = Pattern.compile("Guardrail (\\w+) violated: .*?(?:" + table + ":|in row \\(')(\\w+)");
        return NODE.log()
                .lines()
                .filter(line -> line.contains(table))
                .flatMap(line -> warning.matcher(line).results())
                .map(match -> match.group(1) + " " + match.group(2))
                .toList();
    }

    @Test
    void aReadThatLeavesTheShortPathIsWarnedAboutOnce() throws IOException {
        NODE.cql().execute("CREATE TABLE ks.wide (k int, c int, v blob, PRIMARY KEY (k, c)) WITH memtable = 'pmem'");
        write("ks.wide", "UPDATE %s SET v = ? WHERE k = 0 AND c = ?", 50, 1000);
        Cql user = NODE.cqlAsUser();
        PreparedStatement select = user.session().prepare("SELECT * FROM ks.wide WHERE k = 0 LIMIT ?");
        try (Jmx jmx = new Jmx(NODE)) {
            // The log leaves out a repeated warning, and the diagnostic events do not.
            jmx.invoke(DIAGNOSTICS, "enableEventPersistence", GUARDRAIL_EVENT);
            for (int limit : new int[] {1, 1, 50}) {
                long before = consistencyWarnings(jmx);

                ResultSet rows =
                        user.session().execute(select.bind(limit).setConsistencyLevel(ConsistencyLevel.LOCAL_ONE));

                assertThat(rows.getExecutionInfo().getWarnings()).hasSize(1);
                assertThat(consistencyWarnings(jmx)).isEqualTo(before + 1);
            }
        }
        assertThat(NODE.tableFigure(KEYSPACE, "wide", "short_path_misses")).isPositive();
    }

    private static long consistencyWarnings(Jmx jmx) {
        return ((Map<?, ?>) jmx.invoke(DIAGNOSTICS, "readEvents", GUARDRAIL_EVENT, 0L, 1000))
                .values().stream()
                        .filter(event -> event.toString().contains("read_consistency_levels"))
                        .count();
    }

    @Test
    void profileloadSamplesTheReadsOfTheShortPath() {
        Blobs table = new Blobs(NODE, "profiled", "memtable = 'pmem'");
        table.put(0, 10, k -> 100, 0);
        PreparedStatement select = NODE.cql().session().prepare("SELECT v FROM " + table + " WHERE k = ?");
        NODE.cql().session().execute(select.bind(1).setConsistencyLevel(ConsistencyLevel.ONE));
        long misses = table.figure("short_path_misses");

        CompletableFuture<String> profile = CompletableFuture.supplyAsync(
                () -> NODE.nodetool("profileload", "-a", "LOCAL_READ_TIME", KEYSPACE, table.name, "1000"));
        while (!profile.isDone()) {
            NODE.cql().session().execute(select.bind(7).setConsistencyLevel(ConsistencyLevel.ONE));
        }

        assertThat(profile.join()).contains("FROM ks.profiled WHERE k = 7");
        assertThat(table.figure("short_path_misses")).isEqualTo(misses);
    }
}
