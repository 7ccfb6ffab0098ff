package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.AllNodesFailedException;
import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.DriverException;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * Clients that write and read at a quorum level through several coordinators, and check each answer against what came
 * before it. A write or a read <b>establishes</b> a value when it succeeds, and no read that starts later may miss that
 * value. No request is retried.
 *
 * <p>Each writer has a register, which it overwrites with rising versions, and a log, to which it appends each version.
 * The register's table is flat, so its digests come from stored bytes. The log is a list, so a write that is applied
 * twice shows.
 *
 * <p>Only the test's thread calls the methods.
 */
final class History {
    private static final int WRITERS = 6;
    private static final int READERS = 6;
    /** A writer's log continues in a new partition after this many versions, so that the partitions stay small. */
    private static final int VERSIONS_PER_LOG = 16;

    private static final Duration PAUSE_AFTER_ERROR = Duration.ofMillis(50);

    private final String keyspace;
    private final ConsistencyLevel level;
    private final AtomicIntegerArray started = new AtomicIntegerArray(WRITERS);
    private final AtomicIntegerArray established = new AtomicIntegerArray(WRITERS);
    private final Map<Log, Set<Integer>> establishedInLogs = new ConcurrentHashMap<>();
    private final AtomicInteger successes = new AtomicInteger();
    private final Set<Class<?>> errors = ConcurrentHashMap.newKeySet();

    private record Log(int writer, int part) {}

    /** Creates the tables. The caller must then wait until the nodes agree on the schema. */
    History(Node node, String keyspace, ConsistencyLevel level) {
        this.keyspace = keyspace;
        this.level = level;
        node.cql()
                .execute("CREATE TABLE " + keyspace + ".registers (writer int PRIMARY KEY, version int)"
                        + " WITH memtable = 'pmem'");
        node.cql()
                .execute("CREATE TABLE " + keyspace + ".logs (writer int, part int, versions list<int>,"
                        + " PRIMARY KEY ((writer, part))) WITH memtable = 'pmem'");
    }

    /** Runs the clients while {@code work} runs, and returns the classes of the errors that they have met. */
    Set<Class<?>> during(List<Node> coordinators, Runnable work) {
        List<CqlSession> sessions =
                coordinators.stream().map(node -> node.cql().session()).toList();
        AtomicBoolean isOver = new AtomicBoolean();
        List<CompletableFuture<Void>> clients = new ArrayList<>();
        errors.clear();
        for (int number = 0; number < WRITERS + READERS; number++) {
            int client = number;
            clients.add(CompletableFuture.runAsync(
                    () -> {
                        while (!isOver.get()) {
                            takeStep(
                                    client,
                                    sessions.get(ThreadLocalRandom.current().nextInt(sessions.size())));
                        }
                    },
                    task -> new Thread(task).start()));
        }
        try {
            work.run();
        } finally {
            isOver.set(true);
            clients.forEach(CompletableFuture::join);
        }
        return Set.copyOf(errors);
    }

    void awaitSuccesses(int count) {
        int target = successes.get() + count;
        await().atMost(Duration.ofMinutes(3)).until(() -> successes.get() >= target);
    }

    /** Waits until the clients have met at least this many classes of errors. */
    void awaitErrors(int classes) {
        await().atMost(Duration.ofMinutes(3)).until(() -> errors.size() >= classes);
    }

    /** Checks every register and every log through one coordinator. No client may be running. */
    void assertHeldBy(Node coordinator, ConsistencyLevel readLevel) {
        for (int writer = 0; writer < WRITERS; writer++) {
            readRegister(coordinator.cql().session(), writer, readLevel);
        }
        establishedInLogs.keySet().forEach(log -> readLog(coordinator.cql().session(), log, readLevel));
    }

    private void takeStep(int client, CqlSession session) {
        try {
            if (client < WRITERS) {
                write(session, client);
            } else {
                int writer = ThreadLocalRandom.current().nextInt(WRITERS);
                readRegister(session, writer, level);
                readLog(session, logOf(writer, started.get(writer)), level);
            }
            successes.incrementAndGet();
            // Without a pause, nearly every read would meet a write in progress, and take the ordinary path.
            LockSupport.parkNanos(
                    TimeUnit.MILLISECONDS.toNanos(ThreadLocalRandom.current().nextInt(10)));
        } catch (DriverException e) {
            causesOf(e).forEach(cause -> errors.add(cause.getClass()));
            LockSupport.parkNanos(PAUSE_AFTER_ERROR.toNanos());
        }
    }

    /** The driver wraps an error after which it would try another node. */
    static Stream<Throwable> causesOf(DriverException error) {
        return error instanceof AllNodesFailedException all
                        && !all.getAllErrors().isEmpty()
                ? all.getAllErrors().values().stream().flatMap(List::stream)
                : Stream.of(error);
    }

    private void write(CqlSession session, int writer) {
        int version = started.incrementAndGet(writer);
        Log log = logOf(writer, version);
        if (version % 2 == 0) {
            String update = "UPDATE %s.registers USING TIMESTAMP ? SET version = ? WHERE writer = ?";
            run(session, level, update, (long) version, version, writer);
            established.accumulateAndGet(writer, version, Math::max);
        } else {
            Set<Integer> inLog = establishedIn(log);
            String append = "UPDATE %s.logs SET versions = versions + ? WHERE writer = ? AND part = ?";
            run(session, level, append, List.of(version), writer, log.part);
            inLog.add(version);
        }
    }

    private void readRegister(CqlSession session, int writer, ConsistencyLevel readLevel) {
        int floor = established.get(writer);
        Row row = run(session, readLevel, "SELECT version FROM %s.registers WHERE writer = ?", writer)
                .one();
        int version = row == null ? 0 : row.getInt(0);
        assertThat(version).as("the register of writer %d", writer).isBetween(floor, started.get(writer));
        established.accumulateAndGet(writer, version, Math::max);
    }

    private void readLog(CqlSession session, Log log, ConsistencyLevel readLevel) {
        Set<Integer> floor = Set.copyOf(establishedIn(log));
        String select = "SELECT versions FROM %s.logs WHERE writer = ? AND part = ?";
        Row row = run(session, readLevel, select, log.writer, log.part).one();
        List<Integer> versions = row == null ? List.of() : row.getList(0, Integer.class);
        assertThat(versions)
                .as("%s", log)
                .doesNotHaveDuplicates()
                .containsAll(floor)
                .allMatch(version -> logOf(log.writer, version).equals(log) && version <= started.get(log.writer));
        establishedIn(log).addAll(versions);
    }

    private ResultSet run(CqlSession session, ConsistencyLevel consistency, String statement, Object... values) {
        return session.execute(
                session.prepare(statement.formatted(keyspace)).bind(values).setConsistencyLevel(consistency));
    }

    private Set<Integer> establishedIn(Log log) {
        return establishedInLogs.computeIfAbsent(log, absent -> ConcurrentHashMap.newKeySet());
    }

    private static Log logOf(int writer, int version) {
        return new Log(writer, version / VERSIONS_PER_LOG);
    }
}
