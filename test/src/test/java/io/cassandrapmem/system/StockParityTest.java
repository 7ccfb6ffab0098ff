package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.servererrors.InvalidQueryException;
import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import javax.management.JMException;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests cases that random statements do not reach. Each case runs on a stock table and on a table in a heap. */
class StockParityTest {
    private static final List<String> MEMTABLES = List.of(Memtable.STOCK, Memtable.PMEM);
    /** By default SAI warns of a term above 1 KiB, and refuses one above 8 KiB. */
    private static final String LONG = "l".repeat(2000);

    private static final String TOO_LONG = "t".repeat(9000);

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        // Guardrails apply only to ordinary users, who exist only if authentication is on.
        NODE.startWithAuthentication().cql().createKeyspace(KEYSPACE);
        NODE.cql().execute("GRANT ALL ON KEYSPACE " + KEYSPACE + " TO " + Node.USER);
    }

    @Test
    void aCellThatExpiresLaterWinsATimestampTieWithOneWhoseValueWasFreed() {
        for (String memtable : MEMTABLES) {
            String table = create("tie", memtable);
            NODE.cql().execute("INSERT INTO " + table + " (k, v) VALUES (1, ?) USING TIMESTAMP 42 AND TTL 1", TOO_LONG);
        }
        await().atMost(Duration.ofMinutes(1)).until(() -> NODE.tableFigure(KEYSPACE, "tie_pmem", "used_bytes") < 1000);

        for (String memtable : MEMTABLES) {
            String table = "ks.tie_" + memtable;
            NODE.cql()
                    .execute("INSERT INTO " + table + " (k, v) VALUES (1, 'renewed') USING TIMESTAMP 42 AND TTL 9999");
            assertThat(NODE.cql().execute("SELECT v FROM " + table).one().getString(0))
                    .as(table)
                    .isEqualTo("renewed");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {Memtable.STOCK, Memtable.PMEM})
    void saiLeavesOutATermThatItsGuardrailRefuses(String memtable) throws Exception {
        String table = create("terms", memtable);
        PreparedStatement insert = NODE.cql().session().prepare("INSERT INTO " + table + " (k, v) VALUES (?, ?)");
        NODE.cql().session().execute(insert.bind(1, LONG));
        NODE.cql().session().execute(insert.bind(2, TOO_LONG));

        NODE.cql().execute("CREATE INDEX ON " + table + " (v) USING 'sai'");

        assertThat(keysWith(table, LONG)).containsExactly(1);
        assertThat(keysWith(table, TOO_LONG)).isEmpty();
        assertThat(NODE.log()).contains("terms_" + memtable + "_v_idx] Term in column 'v'");

        NODE.cql().session().execute(insert.bind(3, TOO_LONG));
        assertThat(keysWith(table, TOO_LONG)).isEmpty();

        CqlSession user = NODE.cqlAsUser().session();
        PreparedStatement guarded = user.prepare(insert.getQuery());
        // The second time, the user's permissions are cached, and the write can take the short path.
        for (int k : List.of(4, 5)) {
            assertThat(user.execute(guarded.bind(k, LONG)).getExecutionInfo().getWarnings())
                    .singleElement()
                    .asString()
                    .contains("sai_string_term_size");
        }
        assertThat(keysWith(table, LONG)).containsExactlyInAnyOrder(1, 4, 5);
        assertThatThrownBy(() -> user.execute(guarded.bind(6, TOO_LONG)))
                .isInstanceOf(InvalidQueryException.class)
                .hasMessageContaining("sai_string_term_size");

        failTermsAbove("16KiB");
        try {
            NODE.cql().session().execute(insert.bind(2, TOO_LONG));
            assertThat(keysWith(table, TOO_LONG)).containsExactly(2);
        } finally {
            failTermsAbove("8KiB");
        }
        assertThat(keysWith(table, TOO_LONG)).containsExactly(2);
    }

    private static String create(String name, String memtable) {
        String table = KEYSPACE + "." + name + "_" + memtable;
        NODE.cql().execute("CREATE TABLE " + table + " (k int PRIMARY KEY, v text) WITH memtable = '" + memtable + "'");
        return table;
    }

    /** Returns the keys of the rows with a value. Retries, because an index refuses queries during its build. */
    private static List<Integer> keysWith(String table, String value) {
        return await()
                .atMost(Duration.ofMinutes(1))
                .pollDelay(Duration.ZERO)
                .ignoreException(ReadFailureException.class)
                .until(() -> NODE.cql().rows("SELECT k FROM " + table + " WHERE v = ?", value), Objects::nonNull)
                .stream()
                .map(row -> row.getInt(0))
                .toList();
    }

    private static void failTermsAbove(String size) throws IOException, JMException {
        try (JMXConnector connector = NODE.jmx()) {
            connector
                    .getMBeanServerConnection()
                    .invoke(
                            new ObjectName("org.apache.cassandra.db:type=Guardrails"),
                            "setSaiStringTermSizeThreshold",
                            new Object[] {"1KiB", size},
                            new String[] {String.class.getName(), String.class.getName()});
        }
    }
}
