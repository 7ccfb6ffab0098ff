package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.DriverException;
import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BatchStatementBuilder;
import com.datastax.oss.driver.api.core.cql.BatchType;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Threads that write to a table continuously, and a model of what the table must hold whenever they stop. Each
 * partition has one writer, and is at one version: a batch either replaces all the partition's rows with those of a new
 * version, or deletes the partition. A write that got no answer may or may not have been applied.
 *
 * <p>Only the test's thread calls the methods. The writer threads update the model, the counters and the list of
 * failures, which are thread-safe.
 */
final class Ledger {
    private static final int WRITERS = 8;
    private static final int PARTITIONS_PER_WRITER = 60;
    private static final int DELETED = 0;

    final String table;

    private final Random seeds;
    /** For each partition, the versions that it may be at. */
    private final Map<Integer, Set<Integer>> possible = new ConcurrentHashMap<>();

    private final AtomicInteger lastVersion = new AtomicInteger();
    private final AtomicInteger acknowledged = new AtomicInteger();
    private final List<Thread> writers = new ArrayList<>();
    private final List<DriverException> failures = new CopyOnWriteArrayList<>();
    private volatile boolean stopping;

    Ledger(Cql cql, String table, String options, long seed) {
        this.table = table;

        this.seeds = new Random(seed);
        cql.execute("CREATE TABLE " + table + " (p int, c int, version int, payload blob, PRIMARY KEY (p, c)) WITH "
                + options);
        IntStream.range(0, WRITERS * PARTITIONS_PER_WRITER).forEach(p -> possible.put(p, Set.of(DELETED)));
    }

    /** Starts the writers. Each writer runs until {@link #stopWriting} is called or one of its writes fails. */
    void startWriting(Cql cql, Duration pause) {
        CqlSession session = cql.session();
        PreparedStatement insert = session.prepare(
                "INSERT INTO " + table + " (p, c, version, payload) VALUES (?, ?, ?, ?) USING TIMESTAMP ?");
        PreparedStatement delete = session.prepare("DELETE FROM " + table + " USING TIMESTAMP ? WHERE p = ?");
        stopping = false;
        for (int writer = 0; writer < WRITERS; writer++) {
            int first = writer * PARTITIONS_PER_WRITER;
            Random random = new Random(seeds.nextLong());
            writers.add(new Thread(() -> {
                try {
                    while (!stopping) {
                        write(
                                session,
                                insert,
                                delete,
                                first + random.nextInt(PARTITIONS_PER_WRITER),
                                random.nextInt(5) == 0);
                        LockSupport.parkNanos(pause.toNanos());
                    }
                } catch (DriverException e) {
                    failures.add(e);
                }
            }));
        }
        writers.forEach(Thread::start);
    }

    void awaitWrites(int count) {
        int target = acknowledged.get() + count;
        await().atMost(Duration.ofMinutes(2))
                .pollInterval(Duration.ofMillis(5))
                .until(() -> acknowledged.get() >= target || !failures.isEmpty());
        assertThat(failures).isEmpty();
    }

    /** Stops the writers, and returns the failures since {@link #startWriting}. */
    List<DriverException> stopWriting() {
        stopping = true;
        await().atMost(Duration.ofMinutes(3)).until(() -> writers.stream().noneMatch(Thread::isAlive));
        writers.clear();
        List<DriverException> seen = List.copyOf(failures);
        failures.clear();
        return seen;
    }

    void fill(Cql cql, int writes) {
        startWriting(cql, Duration.ZERO);
        awaitWrites(writes);
        assertThat(stopWriting()).isEmpty();
    }

    /** Returns the lowest version that each partition can have from now on, unless the partition is deleted. */
    Map<Integer, Integer> floors() {
        return possible.entrySet().stream()
                .collect(Collectors.toMap(Map.Entry::getKey, entry -> Collections.min(entry.getValue())));
    }

    int acknowledged() {
        return acknowledged.get();
    }

    /**
     * Asserts that each partition is at one of its possible versions, and records that version as the only possible
     * one. This resolves the writes that got no answer.
     */
    void assertHeldBy(Cql cql, ConsistencyLevel consistency) {
        Map<Integer, Integer> found = versionsIn(cql, table, consistency);
        possible.replaceAll((p, versions) -> {
            assertThat(found.getOrDefault(p, DELETED))
                    .as("the version of partition %d of %s", p, table)
                    .isIn(versions);
            return Set.of(found.getOrDefault(p, DELETED));
        });
    }

    /**
     * Returns the version of each partition of a table with this schema. Asserts that no partition is partly written.
     */
    static Map<Integer, Integer> versionsIn(Cql cql, String table, ConsistencyLevel consistency) {
        Map<Integer, List<Row>> partitions = cql
                .session()
                .execute(SimpleStatement.newInstance("SELECT * FROM " + table).setConsistencyLevel(consistency))
                .all()
                .stream()
                .collect(Collectors.groupingBy(row -> row.getInt("p")));
        Map<Integer, Integer> versions = new HashMap<>();
        partitions.forEach((p, rows) -> {
            int version = rows.get(0).getInt("version");
            assertThat(rows)
                    .as("partition %d of %s at version %d", p, table, version)
                    .hasSize(rowsAt(version))
                    .allMatch(row -> row.getInt("version") == version
                            && payload(version, row.getInt("c")).equals(row.getByteBuffer("payload")));
            versions.put(p, version);
        });
        return versions;
    }

    private void write(CqlSession session, PreparedStatement insert, PreparedStatement delete, int p, boolean deletes) {
        int version = lastVersion.incrementAndGet();
        BatchStatementBuilder batch =
                BatchStatement.builder(BatchType.UNLOGGED).addStatement(delete.bind(2L * version, p));
        for (int c = 0; !deletes && c < rowsAt(version); c++) {
            batch.addStatement(insert.bind(p, c, version, payload(version, c), 2L * version + 1));
        }
        int outcome = deletes ? DELETED : version;
        possible.put(
                p, Stream.concat(possible.get(p).stream(), Stream.of(outcome)).collect(Collectors.toSet()));
        session.execute(batch.build());
        possible.put(p, Set.of(outcome));
        acknowledged.incrementAndGet();
    }

    /** One version in ten makes a wide partition. */
    private static int rowsAt(int version) {
        return version % 10 == 0 ? 60 : 1 + version % 7;
    }

    private static ByteBuffer payload(int version, int c) {
        Random random = new Random(version * 100L + c);
        byte[] bytes = new byte[version % 97 == 0 && c == 0 ? 50_000 : random.nextInt(400)];
        random.nextBytes(bytes);
        return ByteBuffer.wrap(bytes);
    }
}
