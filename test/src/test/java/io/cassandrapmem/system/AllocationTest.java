package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BoundStatement;
import com.datastax.oss.driver.api.core.cql.DefaultBatchType;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Statement;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Checks the bytes that a node allocates on the Java heap for each kind of request, which shows a regression without a
 * timer. Test nodes run without the optimising compiler, so no allocation is optimised away, and the counts are the
 * same on every machine. They include Cassandra's and Netty's handling of the protocol.
 */
class AllocationTest {
    private static final String EVENT_LOOPS = "(epoll|nio)EventLoopGroup.*";
    private static final String REQUEST_THREADS = "(Native-Transport-Requests|ReadStage|SharedPool).*";
    private static final String INSERT = "INSERT INTO ks.%s (k, c, a, b) VALUES (?, ?, ?, 'text')";
    private static final int REQUESTS = 300;
    private static final int SMALL = 1;
    private static final int WIDE = 2;
    private static final int WIDE_ROWS = 20_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @AutoClose
    private static Jmx jmx;

    /** Each kind of request on the short path, with its bytes. */
    enum Request {
        READ_OF_TEN_ROWS(5_450, n -> bind("SELECT * FROM ks.rows WHERE k = ?", SMALL)),
        SLICE_OF_A_WIDE_PARTITION(11_000, n -> bind("SELECT * FROM ks.rows WHERE k = ? AND c >= ? LIMIT 10", WIDE, n)),
        OVERWRITE(8_200, n -> bind(INSERT.formatted("rows"), SMALL, n % 10, n)),
        BATCH_OF_TEN_ROWS(24_900, n -> batch("rows", SMALL, 0, 10)),
        APPEND_TO_A_WIDE_PARTITION(15_000, n -> bind(INSERT.formatted("rows"), WIDE, WIDE_ROWS + n, n)),
        APPEND_TO_A_LARGE_SET(18_700, n -> bind("UPDATE ks.sets SET s = s + ? WHERE k = 0", Set.of(-n)));

        private final long bytes;
        private final IntFunction<Statement<?>> statement;

        Request(long bytes, IntFunction<Statement<?>> statement) {
            this.bytes = bytes;
            this.statement = statement;
        }
    }

    @BeforeAll
    static void start() {
        NODE.start("--jvm", Node.PATIENT_WRITES).cql().createKeyspace(KEYSPACE);
        jmx = new Jmx(NODE);
        Stream.of(
                        "CREATE TABLE ks.rows (k int, c int, a int, b text, PRIMARY KEY (k, c)) WITH memtable = 'pmem'",
                        "CREATE TABLE ks.sets (k int PRIMARY KEY, s set<int>) WITH memtable = 'pmem'",
                        "CREATE TABLE ks.indexed (k int, c int, a int, b text, PRIMARY KEY (k, c)) WITH memtable = 'pmem'",
                        "CREATE INDEX ON ks.indexed (a) USING 'sai'")
                .forEach(NODE.cql()::execute);
        run(batch("rows", SMALL, 0, 10));
        for (int first = 0; first < WIDE_ROWS; first += 2000) {
            run(batch("rows", WIDE, first, 2000));
            run(batch("indexed", WIDE, first, 2000));
        }
        run(bind(
                "UPDATE ks.sets SET s = ? WHERE k = 0",
                IntStream.range(0, 20_000).boxed().collect(Collectors.toSet())));
    }

    @ParameterizedTest
    @EnumSource
    void aRequestOnTheShortPathAllocatesNoMoreThanBefore(Request request) {
        IntStream.range(0, REQUESTS).forEach(n -> run(request.statement.apply(n)));
        long hits = shortPathHits();
        long before = jmx.allocatedBytes(EVENT_LOOPS);

        IntStream.range(REQUESTS, 2 * REQUESTS).forEach(n -> run(request.statement.apply(n)));

        assertThat((jmx.allocatedBytes(EVENT_LOOPS) - before) / REQUESTS)
                .isCloseTo(request.bytes, withinPercentage(10));
        assertThat(shortPathHits() - hits).isEqualTo(REQUESTS);
    }

    @Test
    void anIndexedQueryInAWidePartitionCostsItsMatchesAndNotThePartition() {
        String search = "SELECT c FROM ks.indexed WHERE k = ? AND a >= ?";
        ByteBuffer nearTheEnd = run(bind(search, WIDE, 0).setPageSize(WIDE_ROWS - 100))
                .getExecutionInfo()
                .getPagingState();
        long firstPage = bytesOfPage(bind(search, WIDE, 0), 0);

        assertThat(bytesOfPage(bind(search, WIDE, 0).setPagingState(nearTheEnd), WIDE_ROWS - 100))
                .isLessThan(3 * firstPage);
        assertThat(bytesOfPage(bind(search, WIDE, WIDE_ROWS - 100), WIDE_ROWS - 100))
                .isLessThan(3 * firstPage);
    }

    private static long bytesOfPage(BoundStatement query, int firstRow) {
        run(query.setPageSize(50));
        long before = jmx.allocatedBytes(REQUEST_THREADS);
        ResultSet page = run(query.setPageSize(50));
        long bytes = jmx.allocatedBytes(REQUEST_THREADS) - before;
        assertThat(page.getAvailableWithoutFetching()).isEqualTo(50);
        assertThat(page.one().getInt(0)).isEqualTo(firstRow);
        return bytes;
    }

    private static long shortPathHits() {
        return Stream.of("rows", "sets")
                .mapToLong(table -> NODE.tableFigure(KEYSPACE, table, "short_path_hits"))
                .sum();
    }

    private static BatchStatement batch(String table, int k, int firstRow, int rows) {
        List<BoundStatement> inserts = IntStream.range(firstRow, firstRow + rows)
                .mapToObj(c -> bind(INSERT.formatted(table), k, c, c))
                .toList();
        return BatchStatement.newInstance(DefaultBatchType.UNLOGGED).addAll(inserts);
    }

    private static BoundStatement bind(String statement, Object... values) {
        return NODE.cql().session().prepare(statement).bind(values);
    }

    private static ResultSet run(Statement<?> statement) {
        return NODE.cql().session().execute(statement);
    }
}
