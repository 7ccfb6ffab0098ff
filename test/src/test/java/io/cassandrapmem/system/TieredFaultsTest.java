package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Full disks and kills in the work that only a table with a disk copy has. The tests need many starts. */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class TieredFaultsTest {
    private static final IntUnaryOperator SMALL = k -> 100;

    @AutoClose
    private final Node node = new Node(Medium.MEMORY);

    private final Tiers tiers = new Tiers(node, KEYSPACE);
    private FileFaults faults;
    private Blobs table;

    @Test
    void aDestageThatFindsTheDiskFullKeepsItsRowsReadableAndLogged() {
        start(node.data().resolve(KEYSPACE));

        faults.arm(FileFaults.Kind.NO_SPACE, 0, true);
        assertThatThrownBy(() -> tiers.flush(table.name)).hasMessageContaining("FSWriteError");
        faults.lift();
        table.put(200, 300, SMALL, 0);
        tiers.flush(table.name);

        assertHolds(300);
        tiers.kill();
        tiers.deleteHeap();
        node.start();
        assertHolds(300);
    }

    /**
     * The last write before a flush ends at the very position in the commit log where the next SSTable begins, unless
     * another entry or a sync marker follows the write. So the test makes several attempts.
     */
    @Test
    void theLastWriteBeforeAFailedDestageIsReplayed() {
        start(node.data().resolve(KEYSPACE));
        table.delete(0, 20);
        for (int key = 0; key < 10; key++) {
            faults.arm(FileFaults.Kind.NO_SPACE, 0, true);
            table.put(19 - key, 20 - key, SMALL, 0);
            assertThatThrownBy(() -> tiers.flush(table.name)).hasMessageContaining("FSWriteError");
            faults.lift();
            table.put(200 + key, 201 + key, SMALL, 0);
            tiers.flush(table.name);
        }

        tiers.kill();
        tiers.deleteHeap();
        node.start();

        assertHolds(210);
    }

    /** The first write after a flush begins at the position in the commit log where the flushed SSTable ends. */
    @Test
    void theFirstWriteAfterADestageKeepsItsSegmentOfTheCommitLog() {
        node.start(Tiers.options("--pmem", "size=32MiB", "--set", "commitlog_segment_size=1MiB"))
                .cql()
                .createKeyspace(KEYSPACE);
        table = new Blobs(node, "blobs", "memtable = 'pmem'");
        Blobs filler = new Blobs(node, "filler", "memtable = 'default'");
        table.put(10, 11, SMALL, 0);
        filler.put(0, 12, k -> 100_000, 0);
        table.put(11, 12, SMALL, 0);
        // Let the log write its sync marker now, so that no marker comes between the flush and the next write.
        Tiers.sleep(500);
        tiers.flush(table.name);
        table.put(12, 13, SMALL, 0);
        filler.put(0, 12, k -> 100_000, 0);
        node.nodetool("flush", "system");
        tiers.flush(filler.name);

        tiers.kill();
        tiers.deleteHeap();
        node.start();

        assertHolds(13);
    }

    @Test
    void aRecoveredDeltaThatFindsTheDiskFullCostsOnlyTheHotCopy() {
        start(node.data().resolve(KEYSPACE));
        tiers.kill();

        faults.arm(FileFaults.Kind.NO_SPACE, 0, false);
        node.start();

        assertThat(node.log()).contains("starts without its hot copy");
        assertHolds(200);
    }

    /** Each start meets what the kill in the start before it has left. */
    @Test
    void killsWhileADeltaIsRecoveredLoseNoRow() {
        start(node.data().resolve(KEYSPACE));
        tiers.kill();

        List<String> killedAt = killStartsUntilOneSucceeds(9);

        assertThat(killedAt).anyMatch(operation -> operation.matches("(write|sync) .*"));
        assertHolds(200);
    }

    @Test
    void killsWhileAStaleHeapIsReplacedLoseNoRowAndNeedNoOperator() throws IOException {
        start(node.heap(), node.data().resolve("pmem-heaps"));
        tiers.kill();
        Path stale = node.scratch().resolve("stale");
        Folders.copy(node.heap(), stale);
        node.start();
        table.put(200, 300, SMALL, 0);
        tiers.kill();
        tiers.deleteHeap();
        Folders.copy(stale, node.heap());

        List<String> killedAt = killStartsUntilOneSucceeds(3);

        assertThat(killedAt).anyMatch(operation -> operation.matches(".*(unlink .*segment|\\.replaced).*"));
        assertHolds(300);
    }

    /** Starts a node whose table has rows in an SSTable, and both rows and deletions in a delta. */
    private void start(Path... watched) {
        faults = new FileFaults(node, watched);
        node.start(faults.options(Tiers.options("--pmem", "size=32MiB", "--set", "disk_failure_policy=ignore")))
                .cql()
                .createKeyspace(KEYSPACE);
        table = new Blobs(node, "blobs", "memtable = 'pmem'");
        tiers.awaitState(table.name, "whole");
        table.put(0, 100, SMALL, 0);
        tiers.flush(table.name);
        table.put(100, 200, SMALL, 0);
        table.delete(0, 10);
    }

    /** Kills each start {@code stride} file operations later than the last. Returns the operations that were hit. */
    private List<String> killStartsUntilOneSucceeds(int stride) {
        List<String> killedAt = new ArrayList<>();
        while (true) {
            faults.arm(FileFaults.Kind.KILL, killedAt.size() * stride, true);
            Script start = node.tryStart();
            faults.lift();
            if (!faults.hasHit()) {
                start.orFail();
                return killedAt;
            }
            System.out.println("Killed at " + faults.hit());
            killedAt.add(faults.hit());
            FaultPoints.eventually(() -> assertThat(node.isRunning()).isFalse());
        }
    }

    private void assertHolds(int end) {
        table.assertHolds(10, end, SMALL);
        assertThat(table.countByKey(0, 400)).isEqualTo(end - 10);
        tiers.awaitState(table.name, "whole");
        tiers.verify(table.name);
    }
}
