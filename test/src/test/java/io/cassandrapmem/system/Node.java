package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.AllNodesFailedException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import java.util.stream.Stream;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/**
 * A real node process with its own folders. {@link #close}, or the exit of the test JVM, kills the node and deletes the
 * folders; only the node's log is kept, in {@code test/target/node-logs}.
 *
 * <p>The node's stock tables lose nothing at SIGKILL, so that they can serve as a reference: the commit log is synced
 * before each acknowledgement, which is cheap because everything except the heap is on tmpfs.
 *
 * <p>Only the test's thread may configure, start or stop the node. Other threads may run queries and tools.
 */
public final class Node implements AutoCloseable {
    /**
     * The last byte of this test JVM's first loopback address. The JVM owns ten addresses from {@code HOST}, and ten
     * from {@code HOST + 100} for clusters.
     */
    public static final int HOST = Integer.getInteger("node.offset", 0) + 10 * Integer.getInteger("fork", 1);

    public static final String ADDRESS = "127.0.0." + HOST;

    /**
     * A JVM option for tests that count every request on the short path. Without the option, a write leaves that path
     * whenever maintenance holds the write's shard for 10 ms, as happens on a busy machine.
     */
    public static final String PATIENT_WRITES = "-Dcassandrapmem.test.lock_wait_millis=10000";

    /** A role without privileges, on a node with authentication. */
    public static final String USER = "alice";

    /** An upper bound on the used bytes of an empty heap, which holds only its catalogue. */
    static final int EMPTY_HEAP_BYTES = 256;

    private static final int LARGEST_SCALE = 8;

    private static final List<String> SETTINGS = List.of(
            "commitlog_sync=batch",
            "commitlog_sync_period=0ms",
            "materialized_views_enabled=true",
            "batch_size_fail_threshold=16MiB",
            // Long timeouts, so that a busy machine does not fail a test.
            "read_request_timeout=120s",
            "range_request_timeout=120s",
            "write_request_timeout=120s",
            "counter_write_request_timeout=120s",
            "request_timeout=120s",
            "native_transport_timeout=120s");

    private String address;
    private final Medium medium;
    private final Path directory;
    private final Path scratch;
    private final Cql cql;
    private final Thread cleanUp = new Thread(this::destroy);
    private List<String> launcher = List.of();
    private Path root = Path.of("/");
    private boolean hasStarted;

    public Node(Medium medium) {
        this(medium, ADDRESS);
    }

    public Node(Medium medium, String address) {
        this.address = address;
        this.medium = medium;
        this.directory = Folders.createIn(Medium.MEMORY.parent);
        this.scratch = Folders.createIn(medium.parent);
        this.cql = new Cql(address);
        Runtime.getRuntime().addShutdownHook(cleanUp);
    }

    /**
     * Starts the node with options of {@code scripts/node start}. The options override this class's defaults, and the
     * node remembers them for later starts.
     */
    public Node start(String... options) {
        tryStart(options).orFail();
        return this;
    }

    /** Makes every later start run through a wrapper command, such as {@code nsenter}. */
    Node startThrough(List<String> command) {
        launcher = command;
        return this;
    }

    /** For a node in its own mount namespace, sets the path at which the tests reach that namespace's root. */
    void mountedAt(Path otherRoot) {
        root = otherRoot;
    }

    void startAt(String otherAddress) {
        address = otherAddress;
        cql.moveTo(otherAddress);
        start("--address", otherAddress);
    }

    public Node startWithAuthentication(String... options) {
        start(concat(
                        List.of(
                                "--set",
                                "authenticator=PasswordAuthenticator",
                                "--set",
                                "authorizer=CassandraAuthorizer"),
                        options)
                .toArray(String[]::new));
        // Cassandra creates the superuser in the background.
        await().atMost(Duration.ofMinutes(1))
                .pollDelay(Duration.ZERO)
                .ignoreException(AllNodesFailedException.class)
                .until(() -> cql.session() != null);
        cql.execute("CREATE ROLE %s WITH LOGIN = true AND PASSWORD = '%<s'".formatted(USER));
        return this;
    }

    public Cql cqlAsUser() {
        return cql.as(USER);
    }

    /** Asserts that a start is refused with one error message and no stack trace, and returns the output. */
    public String refusedStart(String... options) {
        Script start = tryStart(options);
        assertThat(start.succeeded())
                .as("started, and printed:%n%s", start.output())
                .isFalse();
        assertThat(start.output()).containsOnlyOnce("error: ").doesNotContain("\tat ", "Exception");
        return start.output();
    }

    public void stop() {
        tryStop().orFail();
    }

    Script tryStop() {
        cql.disconnect();
        return control("stop");
    }

    /** Sends SIGKILL directly, because the script takes a moment to start. The script then waits for the exit. */
    public void kill() {
        ProcessHandle.of(pid()).orElseThrow().destroyForcibly();
        cql.disconnect();
        control("kill").orFail();
    }

    /** Freezes the node's process while {@code work} runs. The node's connections stay open. */
    void pauseDuring(Runnable work) {
        signal("STOP");
        try {
            work.run();
        } finally {
            signal("CONT");
        }
    }

    /** Runs {@code work} while every node has a fault, such as {@link #pauseDuring}. */
    static void allDuring(List<Node> nodes, BiConsumer<Node, Runnable> fault, Runnable work) {
        if (nodes.isEmpty()) {
            work.run();
        } else {
            fault.accept(nodes.get(0), () -> allDuring(nodes.subList(1, nodes.size()), fault, work));
        }
    }

    private void signal(String name) {
        Script.run(List.of("bash", "-c", "kill -s " + name + " " + pid())).orFail();
    }

    public void stopAndStart() {
        stop();
        start();
    }

    public void killAndStart() {
        kill();
        start();
    }

    public String nodetool(String... arguments) {
        return tryNodetool(arguments).orFail();
    }

    public Script tryNodetool(String... arguments) {
        return Script.run("nodetool", concat(List.of("--dir", directory.toString()), arguments));
    }

    public Script tryPmemtool(String command, String... arguments) {
        return Script.run("pmemtool", concat(List.of(command, "--dir", directory.toString()), arguments));
    }

    public void spill(String keyspace, String table) {
        tryPmemtool("spill", keyspace, table).orFail();
    }

    /** Waits until no file of any SSTable of the table is left. */
    public void awaitAbsorbed(String keyspace, String table) {
        await().atMost(Duration.ofMinutes(2))
                .pollDelay(Duration.ZERO)
                .untilAsserted(() -> assertThat(files(keyspace, table)).isEmpty());
    }

    /** The files of SSTables in the table's folder, in its drafts, and in the folders of its legacy indexes. */
    public List<Path> files(String keyspace, String table) {
        return tableFiles(keyspace, table, "(pmem-draft-[^/]*/)?(\\.[^/]*/)?(?!pmem-folder)[^/]*");
    }

    /**
     * Whether {@code compactionstats} shows a task of the given kind on the table that has begun and is under 80% done.
     */
    public boolean isBusyWith(String table, String kind) {
        return cql.rows("SELECT * FROM system_views.sstable_tasks").stream()
                .anyMatch(task -> task.getString("table_name").equals(table)
                        && task.getString("kind").equals(kind)
                        && task.getLong("progress") > 0
                        && task.getDouble("completion_ratio") < 0.8);
    }

    /**
     * Starts some work, kills the node in the middle of the work, and starts the node again. If the work ends before
     * the kill, it is repeated at twice the size, up to eight times the original size. Fails if no kill interrupts the
     * work.
     *
     * @param work runs on another thread, and must return when the work is over or the node is dead
     * @param underWay polled every few milliseconds; the node is killed when it returns true
     * @param wasCutOff called while the node is dead; returns true if the node's files show that the work was
     *     unfinished
     * @param enlarge undoes an attempt that missed, and multiplies the original size of the work by its argument
     */
    public void killDuring(Runnable work, Callable<Boolean> underWay, BooleanSupplier wasCutOff, IntConsumer enlarge) {
        for (int scale = 1; !tryKillDuring(work, underWay, wasCutOff); scale *= 2) {
            assertThat(scale)
                    .withFailMessage("No kill of %s hit, though its work grew to %d times the size", address, scale)
                    .isLessThan(LARGEST_SCALE);
            System.out.println("The work of " + address + " ended before the kill, and is tried again");
            enlarge.accept(2 * scale);
        }
    }

    private boolean tryKillDuring(Runnable work, Callable<Boolean> underWay, BooleanSupplier wasCutOff) {
        CompletableFuture<Void> running = CompletableFuture.runAsync(work);
        await().atMost(Duration.ofMinutes(2))
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(2))
                .until(() -> running.isDone() || underWay.call());
        if (running.isDone()) {
            running.join();
            return false;
        }
        kill();
        running.join();
        boolean hit = wasCutOff.getAsBoolean();
        start();
        return hit;
    }

    boolean isRunning() {
        return Files.exists(directory.resolve("cassandra.pid"))
                && ProcessHandle.of(pid()).filter(ProcessHandle::isAlive).isPresent();
    }

    public String address() {
        return address;
    }

    public long heapFigure(String heap, String column) {
        return cql.execute("SELECT " + column + " FROM system_pmem.heaps WHERE name = ?", heap)
                .one()
                .getLong(0);
    }

    public long tableFigure(String keyspace, String table, String column) {
        return ((Number) cql.execute(
                                "SELECT " + column
                                        + " FROM system_pmem.tables WHERE keyspace_name = ? AND table_name = ?",
                                keyspace,
                                table)
                        .one()
                        .getObject(0))
                .longValue();
    }

    /**
     * Checks the heap, and returns any damage and any allocated but unreachable space. The node must not be running.
     */
    public List<String> heapFindings() {
        List<String> findings = new ArrayList<>();
        try (Heap heap = Heap.inspect(
                LlplMedium.openPrivately(new HeapPath(heap())), finding -> findings.add(finding.getMessage()))) {
            findings.addAll(Check.findings(new Forest(heap)));
        }
        return findings;
    }

    /** Returns the node's client, which stays usable across restarts. */
    public Cql cql() {
        return cql;
    }

    /**
     * Opens a JMX connection, which the caller must close. Every node's JMX listens on 127.0.0.1, at a port that is
     * computed from the node's address.
     */
    JMXConnector jmx() throws IOException {
        int port = 7198 + Integer.parseInt(address.substring(address.lastIndexOf('.') + 1));
        return JMXConnectorFactory.connect(
                new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + port + "/jmxrmi"));
    }

    /** Returns the command line of the node's running JVM. */
    List<String> commandLine() {
        return List.of(read(Path.of("/proc/" + pid() + "/cmdline")).split("\0"));
    }

    public Path directory() {
        return directory;
    }

    /** Returns the path at which the test JVM reaches the node's data directory. */
    Path data() {
        return root.resolve(directory.getRoot().relativize(directory)).resolve("data");
    }

    /** Returns a table's folder. Fails unless the table has exactly one folder. */
    Path folder(String keyspace, String table) {
        return Folders.pathsUnder(data().resolve(keyspace)).stream()
                .filter(folder -> folder.getFileName().toString().matches(table + "-\\p{XDigit}{32}"))
                .reduce((one, other) -> {
                    throw new AssertionError(one + " and " + other + " are both folders of " + table);
                })
                .orElseThrow();
    }

    /** Returns the targets of the node's open file descriptors, as {@code /proc} shows them. */
    List<String> openFiles() {
        return Script.run(List.of("ls", "-l", "/proc/" + pid() + "/fd"))
                .output()
                .lines()
                .map(line -> line.replaceFirst(".* -> ", ""))
                .toList();
    }

    public Path heap() {
        return scratch.resolve("heap");
    }

    /** A folder on the heap's medium for a test's own files. */
    public Path scratch() {
        return scratch;
    }

    public String log() {
        return read(directory.resolve("logs/system.log"));
    }

    /** The data files of the table's live SSTables. */
    public List<Path> sstables(String keyspace, String table) {
        return tableFiles(keyspace, table, "[^/]*-Data\\.db");
    }

    List<Path> backups(String keyspace, String table) {
        return tableFiles(keyspace, table, "backups/[^/]*-Data\\.db");
    }

    public List<Path> snapshotFiles(String keyspace, String table, String tag) {
        return tableFiles(keyspace, table, "snapshots/" + tag + "/[^/]*");
    }

    public boolean commitLogContains(String asciiText) {
        return Folders.filesUnder(directory.resolve("commitlog")).stream()
                .anyMatch(segment -> Folders.contains(segment, asciiText));
    }

    @Override
    public void close() {
        Runtime.getRuntime().removeShutdownHook(cleanUp);
        destroy();
    }

    long pid() {
        return Long.parseLong(read(directory.resolve("cassandra.pid")).trim());
    }

    Script tryStart(String... options) {
        List<String> arguments = new ArrayList<>(concat(
                launcher, Script.ROOT.resolve("scripts/node").toString(), "start", "--dir", directory.toString()));
        if (!hasStarted) {
            arguments.addAll(defaultOptions());
        }
        Script start = Script.run(concat(arguments, options));
        hasStarted |= start.succeeded();
        return start;
    }

    private List<String> defaultOptions() {
        List<String> options = new ArrayList<>(List.of("--address", address));
        SETTINGS.forEach(setting -> options.addAll(List.of("--set", setting)));
        // Test nodes do not run long enough to gain from the optimising compiler.
        options.addAll(List.of("--jvm", "-XX:TieredStopAtLevel=1", "--jvm", "-XX:+UseSerialGC"));
        options.addAll(List.of("--pmem", "directory=" + heap(), "--pmem", "size=1GiB"));
        // On a file, no durability is given, so that the tests cover the node's default.
        if (medium != Medium.FILE) {
            options.addAll(List.of("--pmem", "durability=" + medium.durability));
        }
        return options;
    }

    private List<Path> tableFiles(String keyspace, String table, String pattern) {
        Path data = data();
        String tableFolder = keyspace + "/" + table + "-\\p{XDigit}{32}/";
        return Folders.filesUnder(data.resolve(keyspace)).stream()
                .filter(file -> data.relativize(file).toString().matches(tableFolder + pattern))
                .toList();
    }

    private Script control(String action) {
        return Script.run("node", List.of(action, "--dir", directory.toString()));
    }

    private void destroy() {
        try {
            control("kill").orFail();
            cql.disconnect();
            keepLog();
        } finally {
            Folders.delete(directory);
            Folders.delete(scratch);
        }
    }

    private void keepLog() {
        Path log = directory.resolve("logs/system.log");
        try {
            if (Files.exists(log)) {
                Path kept = Files.createDirectories(Script.ROOT.resolve("test/target/node-logs"));
                Files.copy(log, kept.resolve(directory.getFileName() + ".log"));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static List<String> concat(List<String> first, String... rest) {
        return Stream.concat(first.stream(), Stream.of(rest)).toList();
    }

    private static String read(Path file) {
        try {
            return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
