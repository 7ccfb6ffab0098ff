package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import com.datastax.oss.driver.api.core.cql.Row;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.awaitility.core.ThrowingRunnable;

/** Operates and inspects the tables with a disk copy in one keyspace of a node. It stays usable across restarts. */
public final class Tiers {
    /** The options that give the configuration {@code pmem} a disk copy, beside Cassandra's default commit log. */
    public static final List<String> OPTIONS = List.of(
            "--pmem", "disk_copy=true", "--set", "commitlog_sync=periodic", "--set", "commitlog_sync_period=10s");

    /** A periodic commit log marks its entries as readable every 100 ms. */
    private static final long LOG_MARKER_MILLIS = 400;

    private final Node node;
    private final String keyspace;
    private Jmx jmx;
    private long connectedPid;

    public Tiers(Node node, String keyspace) {
        this.node = node;
        this.keyspace = keyspace;
    }

    public static String[] options(String... more) {
        return Stream.concat(OPTIONS.stream(), Stream.of(more)).toArray(String[]::new);
    }

    /** Returns a JVM option that limits the hot copies to this many millionths of the heap. */
    public static String hotShare(int millionths) {
        return "-Dcassandrapmem.test.hot_ppm=" + millionths;
    }

    /** Kills the node once stock would lose no acknowledged write. */
    public void kill() {
        sleep(LOG_MARKER_MILLIS);
        node.kill();
    }

    /** Lets time pass, for a condition that a test cannot observe. */
    public static void sleep(long millis) {
        await().pollDelay(Duration.ofMillis(millis)).until(() -> true);
    }

    public void deleteHeap() {
        Folders.delete(node.heap());
    }

    public Row figures(String table) {
        return node.cql()
                .execute("SELECT * FROM system_pmem.tables WHERE keyspace_name = ? AND table_name = ?", keyspace, table)
                .one();
    }

    public String state(String table) {
        return figures(table).getString("hot_copy");
    }

    public void awaitState(String table, String... anyOf) {
        eventually(
                () -> assertThat(state(table)).as("the hot copy of %s", table).isIn((Object[]) anyOf));
    }

    public static void eventually(ThrowingRunnable assertions) {
        await().atMost(Duration.ofMinutes(1))
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(50))
                .untilAsserted(assertions);
    }

    /** Fails if a hot entry of the tables differs from the disk, or a whole table lacks one. */
    public void verify(String... tables) {
        assertThat(storage("verify", false, keyspace, tables)).isEqualTo(0);
    }

    public void flush(String... tables) {
        storage("forceKeyspaceFlush", keyspace, tables);
    }

    public void compact(String... tables) {
        storage("forceKeyspaceCompaction", false, keyspace, tables);
    }

    /** Flushes a table, and imports copies of its SSTables into other tables. */
    public void importFrom(String donor, String... tables) {
        String folder = snapshotOf(donor).toString();
        for (String table : tables) {
            assertThat((List<?>) jmx().importInto(keyspace, table, folder)).isEmpty();
        }
        // Cassandra takes an imported SSTable of the same node as proof that a part of the commit log needs no replay.
        flush(tables);
    }

    /** Flushes a table, and has the node stream copies of its SSTables to other tables, as sstableloader does. */
    public void streamFrom(String donor, String... tables) {
        Path snapshot = snapshotOf(donor);
        for (String table : tables) {
            Path folder = node.scratch().resolve(Path.of(donor, keyspace, table));
            assertDoesNotThrow(() -> Folders.copy(snapshot, folder));
            storage("bulkLoad", folder.toString());
        }
        // A streamed SSTable of the same node has the same effect on the replay as an imported one.
        flush(tables);
    }

    private Path snapshotOf(String table) {
        flush(table);
        String tag = "donor-" + System.nanoTime();
        jmx().snapshot(tag, keyspace + "." + table);
        return node.snapshotFiles(keyspace, table, tag).get(0).getParent();
    }

    /** Calls an operation of Cassandra's {@code StorageServiceMBean}. */
    public Object storage(String operation, Object... arguments) {
        return jmx().storage(operation, arguments);
    }

    Jmx jmx() {
        if (connectedPid != node.pid()) {
            jmx = new Jmx(node);
            connectedPid = node.pid();
        }
        return jmx;
    }
}
