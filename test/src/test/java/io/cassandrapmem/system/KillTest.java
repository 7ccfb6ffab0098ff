package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.connection.ClosedConnectionException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Kills a node at a random moment, during writes and purges. With {@code -Dsoak=true} there are 100 kills. */
class KillTest {
    private static final int KILLS_PER_MEDIUM = Boolean.getBoolean("soak") ? 50 : 1;
    private static final long SEED = Long.getLong("seed", 1);

    @ParameterizedTest(name = "on {0}")
    @EnumSource(Medium.class)
    void noAcknowledgedWriteIsLostNoneIsTornNoDeletedRowReturnsAndNoSpaceLeaks(Medium medium) {
        Random random = new Random(SEED);
        try (Node node = new Node(medium)) {
            node.start("--pmem", "size=64MiB").cql().createKeyspace(KEYSPACE);
            Ledger ledger =
                    new Ledger(node.cql(), KEYSPACE + ".ledger", "memtable = 'pmem' AND gc_grace_seconds = 0", SEED);
            for (int hits = 0, missesInARow = 0; hits < KILLS_PER_MEDIUM; ) {
                ledger.startWriting(node.cql(), Duration.ZERO);
                ledger.awaitWrites((500 + random.nextInt(2500)) << missesInARow);
                node.kill();
                // Only a closed connection shows that the kill interrupted a write. A write that begins after the kill
                // fails with another exception.
                boolean hit = ledger.stopWriting().stream().anyMatch(ClosedConnectionException.class::isInstance);
                hits += hit ? 1 : 0;
                missesInARow = hit ? 0 : missesInARow + 1;
                assertThat(missesInARow).as("kills that cut no write off").isLessThan(4);
                assertThat(node.heapFindings()).isEmpty();
                node.start();
                ledger.assertHeldBy(node.cql(), ConsistencyLevel.ONE);
            }
            assertThat(node.sstables(KEYSPACE, "ledger")).isEmpty();
            node.cql().execute("TRUNCATE " + ledger.table);
            await().atMost(Duration.ofMinutes(1))
                    .until(() -> node.heapFigure("pmem", "used_bytes") < Node.EMPTY_HEAP_BYTES);
            System.out.println(
                    KILLS_PER_MEDIUM + " kills on " + medium + ", " + ledger.acknowledged() + " acknowledged writes");
        }
    }

    @Test
    void workThatAlwaysEndsBeforeTheKillGrowsAndThenFailsTheTest() {
        List<Integer> scales = new ArrayList<>();
        try (Node node = new Node(Medium.MEMORY)) {
            assertThatThrownBy(() -> node.killDuring(() -> {}, () -> false, () -> true, scales::add))
                    .isInstanceOf(AssertionError.class)
                    .hasMessageContaining("No kill");
        }
        assertThat(scales).containsExactly(2, 4, 8);
    }
}
