package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Tests a spill and a TRUNCATE that begin while writes on the short path wait for the sync of a heap on a disk. */
class QueuedWritesTest {
    /** Enough for every shard to have its trees before the log stalls. */
    private static final int OLD_ROWS = 200;

    private static final int QUEUED_ROWS = 20;

    @AutoClose
    private final Node node = new Node(Medium.FILE);

    private final FileFaults faults = new FileFaults(node, node.heap().resolve("log"));

    @Test
    void neitherOvertakesAQueuedWrite() throws IOException {
        node.start(faults.options()).cql().createKeyspace(KEYSPACE);
        try (Jmx jmx = new Jmx(node)) {
            besideQueuedWrites("spilled", () -> jmx.control("spill", "ks.spilled"));
        }
        besideQueuedWrites("truncated", () -> node.cql().execute("TRUNCATE ks.truncated"));

        node.kill();
        assertThat(node.heapFindings()).isEmpty();
        node.start();

        assertThat(node.cql().rows("SELECT * FROM ks.spilled")).hasSize(OLD_ROWS + QUEUED_ROWS);
        assertThat(node.cql().rows("SELECT * FROM ks.truncated")).allMatch(row -> row.getInt("k") > OLD_ROWS);
    }

    private void besideQueuedWrites(String table, Runnable job) {
        CqlSession session = node.cql().session();
        node.cql().execute("CREATE TABLE ks." + table + " (k int PRIMARY KEY) WITH memtable = 'pmem'");
        PreparedStatement insert = session.prepare("INSERT INTO ks." + table + " (k) VALUES (?)");
        write(insert, 0, OLD_ROWS).forEach(CompletableFuture::join);

        faults.arm(FileFaults.Kind.STALL, 0, true);
        List<CompletableFuture<?>> queued = write(insert, OLD_ROWS, 1);
        await().atMost(Duration.ofMinutes(1)).until(faults::hasHit);
        List<CompletableFuture<?>> behind = write(insert, OLD_ROWS + 1, QUEUED_ROWS - 1);
        CompletableFuture<?> running = CompletableFuture.runAsync(job);
        await().during(Duration.ofSeconds(1))
                .until(() -> !running.isDone() && !queued.get(0).isDone());
        faults.lift();

        queued.forEach(CompletableFuture::join);
        behind.forEach(CompletableFuture::join);
        running.join();
    }

    private List<CompletableFuture<?>> write(PreparedStatement insert, int first, int count) {
        return IntStream.range(first, first + count)
                .<CompletableFuture<?>>mapToObj(
                        k -> node.cql().session().executeAsync(insert.bind(k)).toCompletableFuture())
                .toList();
    }
}
