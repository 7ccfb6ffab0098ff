package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BoundStatement;
import com.datastax.oss.driver.api.core.cql.DefaultBatchType;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Statement;
import com.datastax.oss.driver.api.core.servererrors.InvalidQueryException;
import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import com.datastax.oss.driver.api.core.servererrors.ReadTimeoutException;
import com.datastax.oss.driver.api.core.servererrors.UnauthorizedException;
import com.datastax.oss.driver.api.core.servererrors.UnavailableException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;

/**
 * Tests that permissions, guardrails, masks, metrics, tracing and auditing each either apply on the short path too, or
 * send the request to the ordinary path.
 */
class ShortPathTest {
    private static final String READ = "SELECT * FROM ks.%s WHERE k = ?";
    private static final String WRITE = "INSERT INTO ks.%s (k, c, v) VALUES (?, ?, ?)";
    private static final int ROWS = 10;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static Cql user;
    private String table;

    @BeforeAll
    static void start() {
        Stream<String> settings = Stream.of(
                        "permissions_validity=1h",
                        "roles_validity=1h",
                        "dynamic_data_masking_enabled=true",
                        "read_consistency_levels_warned=[ALL]",
                        "write_consistency_levels_disallowed=[ANY]",
                        "column_value_size_warn_threshold=100B",
                        "page_size_fail_threshold=9000",
                        "tombstone_warn_threshold=3",
                        "tombstone_failure_threshold=8")
                .flatMap(setting -> Stream.of("--set", setting));
        NODE.startWithAuthentication(
                Stream.concat(settings, Stream.of("--jvm", Node.PATIENT_WRITES)).toArray(String[]::new));
        NODE.cql().createKeyspace(SampleTable.KEYSPACE);
        NODE.cql().execute("GRANT SELECT, MODIFY ON KEYSPACE ks TO " + Node.USER);
        user = NODE.cqlAsUser();
    }

    @BeforeEach
    void createTable(TestInfo test) {
        table = "t" + Math.abs(test.getDisplayName().hashCode());
        NODE.cql()
                .execute("CREATE TABLE ks.%s (k int, c int, v text, PRIMARY KEY (k, c)) WITH memtable = 'pmem'"
                        .formatted(table));
        for (int c = 0; c < ROWS; c++) {
            run(bind(WRITE, 1, c, "secret"));
        }
        run(bind(READ, 1));
    }

    @Test
    void plainReadsAndWritesTakeItAndCountInTheMetrics() {
        long reads = countIn("local_read_latency");
        long coordinatedReads = countIn("coordinator_read_latency");
        long writes = countIn("local_write_latency");
        long coordinatedWrites = countIn("coordinator_write_latency");

        onShortPath(bind(WRITE, 1, 0, "new"));
        assertThat(onShortPath(bind(READ, 1)).all())
                .hasSize(ROWS)
                .first()
                .matches(row -> row.getString("v").equals("new"));
        assertThat(onShortPath(bind(READ, 2)).all()).isEmpty();
        assertThat(onShortPath(bind("SELECT count(*) FROM ks.%s WHERE k = ?", 1))
                        .one()
                        .getLong(0))
                .isEqualTo(ROWS);

        assertThat(countIn("local_read_latency")).isEqualTo(reads + 3);
        assertThat(countIn("coordinator_read_latency")).isEqualTo(coordinatedReads + 3);
        assertThat(countIn("local_write_latency")).isEqualTo(writes + 1);
        assertThat(countIn("coordinator_write_latency")).isEqualTo(coordinatedWrites + 1);
    }

    @Test
    void readsThatShareATurnCountInTheHistogramsAsSingleReadsDo() throws IOException {
        List<String> histograms =
                List.of("LiveScannedHistogram", "TombstoneScannedHistogram", "SSTablesPerReadHistogram");
        List<BoundStatement> reads = Stream.of(1, ROWS, ROWS, ROWS)
                .map(limit -> bind(READ + " LIMIT ?", 1, limit))
                .toList();
        try (Jmx jmx = new Jmx(NODE)) {
            long before = jmx.tableCount(SampleTable.KEYSPACE, table, histograms.get(0));
            long hits = NODE.tableFigure(SampleTable.KEYSPACE, table, "short_path_hits");

            IntStream.range(0, 400)
                    .mapToObj(n -> user.session().executeAsync(reads.get(n % reads.size())))
                    .toList()
                    .forEach(read -> read.toCompletableFuture().join());

            assertThat(NODE.tableFigure(SampleTable.KEYSPACE, table, "short_path_hits"))
                    .isEqualTo(hits + 400);
            assertThat(histograms)
                    .allSatisfy(name -> assertThat(jmx.tableCount(SampleTable.KEYSPACE, table, name))
                            .isEqualTo(before + 400));
            assertThat(LongStream.of(jmx.tableBuckets(SampleTable.KEYSPACE, table, histograms.get(0)))
                            .filter(count -> count > 0))
                    .containsExactly(100L, before + 300);
        }
    }

    @Test
    void aBatchTakesItOnlyIfItWritesRowsOfOnePartition() throws IOException {
        String batches = "type=Batch,name=PartitionsPerLoggedBatch";
        String twoWrites = "BEGIN BATCH USING TIMESTAMP 7 "
                + (WRITE + "; ").replace("%s", "%1$s").repeat(2) + "APPLY BATCH";
        try (Jmx jmx = new Jmx(NODE)) {
            onShortPath(batch(bind(WRITE, 2, 0, "a"), bind(WRITE, 2, 1, "b")));
            long before = jmx.count(batches);
            onShortPath(batch(bind(WRITE, 2, 2, "c"), bind("DELETE FROM ks.%s WHERE k = ? AND c = ?", 2, 0)));
            onShortPath(bind(twoWrites, 2, 3, "d", 2, 1, "older than b"));
            assertThat(jmx.count(batches)).isEqualTo(before + 2);
        }
        onOrdinaryPath(batch(bind(WRITE, 2, 4, "e"), bind(WRITE, 3, 0, "other partition")));
        onOrdinaryPath(bind(twoWrites, 2, 5, "f", 3, 1, "other partition"));
        onOrdinaryPath(bind("BEGIN BATCH INSERT INTO ks.%s (k, c) VALUES (abs((int) ?), 0) APPLY BATCH", -4));
        onOrdinaryPath(batch(bind(WRITE, 2, 6, "g"), bind("DELETE FROM ks.%s WHERE k = ? AND c > ?", 2, 6)));

        assertThat(run(bind(READ, 2)))
                .extracting(row -> row.getString("v"))
                .containsExactly("b", "c", "d", "e", "f", "g");
        assertThat(run(bind(READ, 3))).hasSize(2);
    }

    @Test
    void oneBadStatementOfABatchLeavesNoRow() {
        BoundStatement good = bind(WRITE, 2, 0, "good");
        BoundStatement badValue = bind(WRITE, 2, 1).setBytesUnsafe(2, ByteBuffer.wrap(new byte[] {(byte) 0xFF}));

        for (BoundStatement bad : List.of(badValue, bind(WRITE, 2, null, "null key"), bind(WRITE, 2))) {
            assertThatThrownBy(() -> run(batch(good, bad))).isInstanceOf(InvalidQueryException.class);
        }
        assertThatThrownBy(() -> run(batch(good, good).setBatchType(DefaultBatchType.COUNTER)))
                .isInstanceOf(InvalidQueryException.class);

        assertThat(run(bind(READ, 2))).isEmpty();
    }

    @Test
    void theWarningsOfABatchComeOnce() {
        BoundStatement large = bind(WRITE, 1, 0, "x".repeat(200));
        assertThat(onShortPath(batch(large, bind(WRITE, 1, 1, "small")))
                        .getExecutionInfo()
                        .getWarnings())
                .singleElement()
                .asString()
                .contains("column_value_size");

        NODE.cql().execute("ALTER TABLE ks." + table + " WITH gc_grace_seconds = 0");
        assertThat(run(batch(bind(WRITE, 1, 1, "logged"))).getExecutionInfo().getWarnings())
                .singleElement()
                .asString()
                .contains("gc_grace_seconds of 0");
    }

    @Test
    void aRevokedPermissionIsRefusedAndOneThatIsNotCachedTakesTheDetour() {
        BoundStatement read = bind(READ, 1);
        BoundStatement write = bind(WRITE, 1, 0, "forbidden");
        NODE.cql().execute("REVOKE SELECT, MODIFY ON KEYSPACE ks FROM " + Node.USER);
        NODE.nodetool("invalidatepermissionscache");
        for (int attempt = 0; attempt < 2; attempt++) {
            assertThatThrownBy(() -> run(read)).isInstanceOf(UnauthorizedException.class);
            assertThatThrownBy(() -> run(write)).isInstanceOf(UnauthorizedException.class);
            assertThatThrownBy(() -> run(batch(write, write))).isInstanceOf(UnauthorizedException.class);
        }
        NODE.cql().execute("GRANT SELECT, MODIFY ON KEYSPACE ks TO " + Node.USER);
        NODE.nodetool("invalidatepermissionscache");

        onOrdinaryPath(read);
        assertThat(onShortPath(read).one().getString("v")).isEqualTo("secret");
    }

    @Test
    void aMaskedColumnStaysMasked() {
        BoundStatement read = bind(READ, 1);
        NODE.cql().execute("ALTER TABLE ks." + table + " ALTER v MASKED WITH DEFAULT");

        assertThat(run(read).one().getString("v")).isEqualTo("****");
        assertThat(onShortPath(read).one().getString("v")).isEqualTo("****");
    }

    @Test
    void guardrailsWarnAndRefuse() {
        assertThat(warningsOf(onShortPath(bind(READ, 1).setConsistencyLevel(ConsistencyLevel.ALL))))
                .contains("read_consistency_levels");
        assertThat(warningsOf(onShortPath(bind(WRITE, 1, 0, "x".repeat(200))))).contains("column_value_size");
        assertThatThrownBy(() -> run(bind(WRITE, 1, 1, "refused").setConsistencyLevel(ConsistencyLevel.ANY)))
                .isInstanceOf(InvalidQueryException.class)
                .hasMessageContaining("write_consistency_levels");
        assertThatThrownBy(() -> run(bind(READ, 1).setPageSize(10_000))).hasMessageContaining("page_size");
        assertThatThrownBy(() -> run(bind(READ, 1).setConsistencyLevel(ConsistencyLevel.TWO)))
                .satisfiesAnyOf(
                        failure -> assertThat(failure).isInstanceOf(UnavailableException.class),
                        failure -> assertThat(failure).hasMessageContaining("Not enough replicas"));
        assertThat(run(bind(READ, 1)).all()).noneMatch(row -> row.getString("v").equals("refused"));
    }

    @Test
    void tombstonesWarnAndThenFail() {
        for (int c = 0; c <= 8; c++) {
            assertThat(warningsOf(run(bind(READ, 1))).contains("tombstone_warn_threshold"))
                    .as("a warning after %d tombstones", c)
                    .isEqualTo(c > 3);
            onShortPath(bind("DELETE FROM ks.%s WHERE k = ? AND c = ?", 1, c));
        }
        assertThatThrownBy(() -> run(bind(READ, 1))).isInstanceOf(ReadFailureException.class);
    }

    @Test
    void aPageEndsWhereItWouldOnStock() {
        for (int pageRows : List.of(3, ROWS, ROWS + 1)) {
            ResultSet rows = onShortPath(bind(READ, 1).setPageSize(pageRows));

            assertThat(rows.getAvailableWithoutFetching()).isEqualTo(Math.min(pageRows, ROWS));
            assertThat(rows.isFullyFetched()).isEqualTo(pageRows > ROWS);
            assertThat(rows.all()).hasSize(ROWS);
        }
    }

    @Test
    void aTracedOrAuditedRequestTakesTheOrdinaryPath() {
        assertThat(onOrdinaryPath(bind(READ, 1).setTracing(true))
                        .getExecutionInfo()
                        .getTracingId())
                .isNotNull();

        BoundStatement audited = bind(READ + " /* audited */", 1);
        NODE.nodetool("enableauditlog", "--logger", "FileAuditLogger", "--included-categories", "QUERY");
        onOrdinaryPath(audited);
        NODE.nodetool("disableauditlog");
        assertThat(NODE.log()).containsPattern("type:SELECT.*audited");
    }

    @Test
    void onlyAShortSliceOfAWidePartitionTakesIt() {
        String slice = READ + " AND c >= ? AND c < ? LIMIT ?";
        for (int c = 0; c < 400; c++) {
            run(bind(WRITE, 2, c, "x".repeat(50)));
        }
        run(bind("DELETE FROM ks.%s WHERE k = ? AND c = ?", 2, 101));

        assertThat(onShortPath(bind(slice, 2, 100, 400, 3)))
                .extracting(row -> row.getInt("c"))
                .containsExactly(100, 102, 103);
        assertThat(onShortPath(bind(slice, 2, 100, 103, 9)))
                .extracting(row -> row.getInt("c"))
                .containsExactly(100, 102);
        assertThat(onShortPath(bind(slice, 2, 400, 500, 9))).isEmpty();
        assertThat(onOrdinaryPath(bind(READ, 2))).hasSize(399);

        run(bind("DELETE FROM ks.%s WHERE k = ? AND c > ?", 2, 102));
        assertThat(onOrdinaryPath(bind(slice, 2, 100, 400, 3)))
                .extracting(row -> row.getInt("c"))
                .containsExactly(100, 102);
    }

    @Test
    void whatIsLargeOrPartlyInSSTablesTakesTheOrdinaryPath() {
        onOrdinaryPath(bind(WRITE, 2, 0, "x".repeat(100_000)));
        assertThat(onOrdinaryPath(bind(READ, 2)).one().getString("v")).hasSize(100_000);
        onShortPath(bind(WRITE, 2, 1, "beside the large row"));
        assertThat(onOrdinaryPath(bind(READ, 2)).all()).hasSize(2);
        onOrdinaryPath(bind(WRITE, 2, 0, "in the large row"));
        assertThat(run(bind(READ, 2)).one().getString("v")).isEqualTo("in the large row");

        NODE.spill(SampleTable.KEYSPACE, table);
        assertThat(onOrdinaryPath(bind(READ, 1)).all()).hasSize(ROWS);
    }

    @Test
    void aStagedReadWarnsOfTombstonesAndFailsOnce() throws IOException {
        NODE.spill(SampleTable.KEYSPACE, table);
        for (int c = 0; c <= 8; c++) {
            long staged = stagedReads();
            ResultSet rows = run(bind(READ, 1));
            assertThat(rows.all()).hasSize(ROWS - c);
            assertThat(rows.getExecutionInfo().getWarnings()).hasSize(c > 3 ? 1 : 0);
            FaultPoints.eventually(() -> assertThat(stagedReads()).isGreaterThan(staged));
            run(bind("DELETE FROM ks.%s WHERE k = ? AND c = ?", 1, c));
        }
        assertThatThrownBy(() -> run(bind(READ, 1))).isInstanceOf(ReadFailureException.class);
        try (Jmx jmx = new Jmx(NODE)) {
            assertThat(jmx.count("type=Table,keyspace=ks,scope=" + table + ",name=TombstoneFailures"))
                    .isOne();
        }
    }

    @Test
    void aStagedReadThatIsLargeOrNeedsAnotherPageIsStillWhole() {
        IntStream.range(0, 5).forEach(c -> run(bind(WRITE, 2, c, "x".repeat(20_000))));
        NODE.spill(SampleTable.KEYSPACE, table);

        assertThat(run(bind(READ, 2)).all()).hasSize(5);
        assertThat(run(bind(READ + " AND c >= 0", 1).setPageSize(3)).all()).hasSize(ROWS);
    }

    @Test
    void aStagedReadTimesOutWhileTheReadStageIsBlocked() {
        NODE.spill(SampleTable.KEYSPACE, table);
        BoundStatement read = bind(READ, 1);
        String timeoutMillis = NODE.nodetool("gettimeout", "read").replaceAll("\\D", "");
        NODE.nodetool("settimeout", "read", "200");
        NODE.nodetool("setconcurrency", "ReadStage", "0");
        try {
            assertThatThrownBy(() -> run(read)).isInstanceOf(ReadTimeoutException.class);
        } finally {
            NODE.nodetool("setconcurrency", "ReadStage", "32");
            NODE.nodetool("settimeout", "read", timeoutMillis);
        }
        assertThat(run(read).all()).hasSize(ROWS);
    }

    /** The ordinary path runs a local read on the request's own thread, which the stage does not count as a task. */
    private static long stagedReads() {
        return NODE.cql()
                .execute("SELECT completed_tasks FROM system_views.thread_pools WHERE name = 'ReadStage'")
                .one()
                .getLong(0);
    }

    private BoundStatement bind(String statement, Object... values) {
        return user.session().prepare(statement.formatted(table)).bind(values);
    }

    private static BatchStatement batch(BoundStatement... statements) {
        return BatchStatement.newInstance(DefaultBatchType.LOGGED, statements);
    }

    private static ResultSet run(Statement<?> statement) {
        return user.session().execute(statement);
    }

    private ResultSet onShortPath(Statement<?> statement) {
        return expectingHits(1, statement);
    }

    private ResultSet onOrdinaryPath(Statement<?> statement) {
        return expectingHits(0, statement);
    }

    private ResultSet expectingHits(int expected, Statement<?> statement) {
        long before = NODE.tableFigure(SampleTable.KEYSPACE, table, "short_path_hits");
        ResultSet result = run(statement);
        assertThat(NODE.tableFigure(SampleTable.KEYSPACE, table, "short_path_hits") - before)
                .as("requests on the short path")
                .isEqualTo(expected);
        return result;
    }

    private long countIn(String view) {
        return NODE.cql()
                .execute(
                        "SELECT count FROM system_views." + view + " WHERE keyspace_name = 'ks' AND table_name = ?",
                        table)
                .one()
                .getLong(0);
    }

    private static String warningsOf(ResultSet result) {
        return String.join("\n", result.getExecutionInfo().getWarnings());
    }
}
