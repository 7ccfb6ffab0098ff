package io.cassandrapmem.system;

import static io.cassandrapmem.system.FaultPoints.eventually;
import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.datastax.oss.driver.api.core.DriverException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** A running node whose heap has a damaged block, or a log that cannot be synced. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class DamageTest {
    private static final IntUnaryOperator ROW = k -> 100_000;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @AutoClose
    private static final Node ON_DISK = new Node(Medium.FILE, "127.0.0." + (Node.HOST + 1));

    @BeforeAll
    static void start() {
        NODE.start("--pmem", "size=48MiB", "--set", "disk_failure_policy=stop", "--set", "write_request_timeout=10s");
        NODE.cql().createKeyspace(KEYSPACE);
    }

    @Test
    @Order(1)
    void aSpillThatMeetsDamageStopsNoOtherTableAndAScrubFinishesIt() throws IOException {
        Blobs damaged = damaged("scrubbed", 1000, 300);
        Blobs other = new Blobs(NODE, "bystander", "memtable = 'pmem'");

        other.put(0, 400, ROW, 0);
        other.assertHolds(0, 400, ROW);
        assertThat(NODE.tryPmemtool("status").orFail())
                .containsPattern("spill of ks.scrubbed, stuck: Damage in .* Run `nodetool scrub`");
        assertThat(NODE.tryNodetool("verify", "--force", KEYSPACE, damaged.name).output())
                .contains("Damage in");

        NODE.nodetool("scrub", KEYSPACE, damaged.name);
        damaged.assertHolds(1001, 1300, ROW);
        assertThat(NODE.tryPmemtool("status").orFail()).doesNotContain("stuck");
        dropAndAwaitEmptyHeap(damaged, other);
    }

    @Test
    @Order(1)
    void aTableWhoseSpillHasFailedCanBeTruncated() throws IOException {
        Blobs table = damaged("truncated", 2000, 20);
        assertThat(NODE.tryPmemtool("spill", KEYSPACE, table.name).output()).contains("Damage in");
        table.put(0, 10, ROW, 0);

        NODE.cql().execute("TRUNCATE " + table);

        table.assertHolds(0, 0, ROW);
        String tag = NODE.snapshotFiles(KEYSPACE, table.name, "truncated-[^/]*")
                .get(0)
                .getParent()
                .getFileName()
                .toString();
        NODE.tryPmemtool("restore", table.toString(), tag).orFail();
        table.delete(0, 10);
        table.assertHolds(2001, 2020, ROW);
        dropAndAwaitEmptyHeap(table);
    }

    @Test
    @Order(1)
    void aDamagedTableHasNoOrdinarySnapshotButCanBeDropped() throws IOException {
        Blobs table = damaged("dropped", 3000, 20);
        assertThat(NODE.tryNodetool("snapshot", "--tag", "partial", KEYSPACE).output())
                .contains("Damage in");
        assertThat(NODE.nodetool("listsnapshots")).doesNotContain("partial");

        dropAndAwaitEmptyHeap(table);

        assertThat(NODE.snapshotFiles(KEYSPACE, table.name, "dropped-[^/]*"))
                .anyMatch(file -> file.toString().endsWith("-Data.db"));
    }

    @Test
    @Order(1)
    void anAbsorbLeavesADamagedSSTableAloneUntilAScrub() throws IOException {
        Blobs table = new Blobs(NODE, "rotten", "memtable = 'pmem'");
        table.put(0, 20, ROW, 0);
        NODE.spill(KEYSPACE, table.name);
        Path data = NODE.sstables(KEYSPACE, table.name).get(0);
        byte[] bytes = Files.readAllBytes(data);
        bytes[bytes.length / 2] ^= 1;
        Files.write(data, bytes, StandardOpenOption.WRITE);

        assertThat(NODE.tryPmemtool("absorb", KEYSPACE, table.name).succeeded()).isFalse();
        eventually(() -> assertThat(NODE.tryPmemtool("status").orFail())
                .containsPattern("absorb of ks.rotten, stuck: .* is damaged. Run `nodetool scrub`"));

        // Cassandra's scrub repairs the SSTable, and then fails one of its own assertions about the damaged chunk.
        NODE.tryNodetool("scrub", "--no-snapshot", KEYSPACE, table.name);
        NODE.awaitAbsorbed(KEYSPACE, table.name);
        assertThat(table.figure("partitions")).isBetween(1L, 19L);
        dropAndAwaitEmptyHeap(table);
    }

    @Test
    @Order(2)
    void damageStopsTheNodeUnderTheParanoidPolicyAndNotUnderStop() throws IOException {
        Blobs table = damaged("read", 4000, 2);
        assertThatThrownBy(() -> table.assertHolds(4000, 4002, ROW)).isInstanceOf(DriverException.class);
        NODE.stop();
        assertThat(NODE.log()).doesNotContain("Stopping transports");

        NODE.start("--set", "disk_failure_policy=stop_paranoid");
        assertThatThrownBy(() -> table.assertHolds(4000, 4002, ROW)).isInstanceOf(DriverException.class);
        try (Jmx jmx = new Jmx(NODE)) {
            eventually(() -> assertThat(jmx.servesClients()).isFalse());
        }
        NODE.kill();
    }

    @Test
    @Order(3)
    void aFailedSyncOfTheHeapObeysTheCommitFailurePolicyAndLosesNoAcknowledgedRow() throws IOException {
        FileFaults faults = new FileFaults(ON_DISK, ON_DISK.heap().resolve("log"));
        ON_DISK.start(faults.options("--pmem", "size=48MiB", "--set", "commit_failure_policy=stop"))
                .cql()
                .createKeyspace(KEYSPACE);
        Blobs table = new Blobs(ON_DISK, "synced", "memtable = 'pmem'");
        table.put(0, 10, k -> 100, 0);

        failSync(faults, table);
        try (Jmx jmx = new Jmx(ON_DISK)) {
            eventually(() -> assertThat(jmx.servesClients()).isFalse());
        }
        assertThat(ON_DISK.tryPmemtool("status").orFail()).contains("TAKES NO WRITES: it has stopped: Cannot sync");
        ON_DISK.kill();

        ON_DISK.start("--set", "commit_failure_policy=die");
        table.assertHolds(0, 10, k -> 100);
        failSync(faults, table);
        eventually(() -> assertThat(ON_DISK.isRunning()).isFalse());
    }

    /** Makes a write fail at the sync of the heap's log, after the write to the log file has succeeded. */
    private static void failSync(FileFaults faults, Blobs table) {
        faults.arm(FileFaults.Kind.IO_ERROR, 1, false);
        assertThatThrownBy(() -> table.put(0, 1, k -> 100, 0)).hasCauseInstanceOf(DriverException.class);
        faults.lift();
    }

    /** Creates and fills a table, and inverts one byte of the first row in the heap's file. */
    private static Blobs damaged(String name, int firstKey, int rows) throws IOException {
        Blobs table = new Blobs(NODE, name, "memtable = 'pmem'");
        table.put(firstKey, firstKey + rows, ROW, 0);
        String value = new String(
                Blobs.value(firstKey, ROW.applyAsInt(firstKey)).array(), 200, 32, StandardCharsets.ISO_8859_1);
        Path segment = NODE.heap().resolve("segment-0000");
        int offset = Files.readString(segment, StandardCharsets.ISO_8859_1).indexOf(value);
        try (RandomAccessFile file = new RandomAccessFile(segment.toFile(), "rw")) {
            file.seek(offset);
            file.write(~value.charAt(0));
        }
        return table;
    }

    /**
     * Drops the tables, and waits until their space is freed. Blocks that only a damaged block points to cannot be
     * found, so they stay allocated: at most one row for each damaged block.
     */
    private static void dropAndAwaitEmptyHeap(Blobs... tables) {
        Stream.of(tables).forEach(table -> NODE.cql().execute("DROP TABLE " + table));
        eventually(() -> assertThat(NODE.heapFigure("pmem", "used_bytes")).isLessThan(4L * ROW.applyAsInt(0)));
    }
}
