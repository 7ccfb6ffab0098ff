package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Tests that each feature that relies on the commit log or on flushes either works or is refused, and that replay of an
 * old commit log entry never restores a deleted row.
 */
class CommitLogTest {
    private static final IntUnaryOperator SMALL = k -> 100;

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    @BeforeAll
    static void start() {
        NODE.start("--set", "cdc_enabled=true", "--set", "commitlog_segment_size=1MiB", "--set", """
                memtable={configurations: {logged: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                    {directory: %s/logged, size: 64MiB, durability: process, commit_log: true}}}}""".formatted(
                        NODE.scratch()));
        NODE.cql().createKeyspace(KEYSPACE);
    }

    @Test
    void cdcNeedsTheParameterAndThenSeesEveryWrite() {
        assertThatThrownBy(() -> new Blobs(NODE, "refused", "memtable = 'pmem' AND cdc = true"))
                .hasMessageContaining("CDC cannot work if writes skip the commit log");

        SampleTable table = new SampleTable(NODE, "captured", "logged");
        NODE.cql().execute("ALTER TABLE " + table + " WITH cdc = true");
        table.load();

        assertThat(Folders.filesUnder(NODE.directory().resolve("cdc_raw")))
                .anyMatch(file -> Folders.contains(file, table.marker()));
        assertThat(table.usage().getLong("partitions")).isEqualTo(table.partitions());
    }

    @Test
    void aLoggedTableLetsItsSegmentsGoWithoutAFlush() {
        Blobs table = new Blobs(NODE, "busy", "memtable = 'logged'");
        table.put(0, 1000, k -> 20_000, 0);

        await().atMost(Duration.ofMinutes(1))
                .until(() -> Folders.filesUnder(NODE.directory().resolve("commitlog"))
                                .size()
                        < 12);
        assertThat(NODE.sstables(KEYSPACE, table.name)).isEmpty();
    }

    @Test
    void aRowThatWasLoggedAbsorbedDeletedAndPurgedIsNotReplayed() {
        SampleTable keeper = new SampleTable(NODE, "keeper", Memtable.STOCK);
        Blobs table = new Blobs(NODE, "adopted", "memtable = 'skiplist' AND gc_grace_seconds = 0");
        // The keeper's rows are never flushed, so Cassandra keeps the commit log segment that also has the other
        // table's rows.
        keeper.load();
        table.put(0, 10, SMALL, 0);
        keeper.load();
        NODE.cql().execute("ALTER TABLE " + table + " WITH memtable = 'pmem'");
        await().until(() -> table.figure("partitions") == 10);
        NODE.awaitAbsorbed(KEYSPACE, table.name);
        table.delete(0, 5);
        await().atMost(Duration.ofMinutes(1)).until(() -> table.figure("partitions") == 5);

        NODE.killAndStart();

        table.assertHolds(5, 10, SMALL);
        keeper.assertIntact();
    }

    @Test
    void incrementalBackupsKeepATableInSSTablesUntilTheyAreOff() {
        Blobs table = new Blobs(NODE, "backed_up", "memtable = 'pmem'");
        Blobs exempt = new Blobs(NODE, "exempt", "memtable = 'pmem' AND incremental_backups = false");
        table.put(0, 10, SMALL, 0);
        exempt.put(0, 10, SMALL, 0);

        NODE.nodetool("enablebackup");
        NODE.nodetool("flush", KEYSPACE, table.name, exempt.name);
        assertThat(NODE.backups(KEYSPACE, table.name)).isNotEmpty();
        assertThat(NODE.cql()
                        .rows(
                                "SELECT * FROM system_pmem.tables WHERE keyspace_name = 'ks' AND table_name = 'backed_up'")
                        .get(0)
                        .getString("kept_in_sstables_because"))
                .contains("incremental_backups");
        assertThat(exempt.figure("partitions")).isEqualTo(10);

        NODE.nodetool("disablebackup");
        NODE.awaitAbsorbed(KEYSPACE, table.name);
        assertThat(table.figure("partitions")).isEqualTo(10);
    }

    @Test
    void archivingIsRefusedForAHeapThatSkipsTheCommitLog() throws IOException {
        try (Node archiving = new Node(Medium.MEMORY, "127.0.0." + (Node.HOST + 1))) {
            Files.writeString(
                    archiving.scratch().resolve("commitlog_archiving.properties"), "archive_command=/bin/true\n");
            assertThat(archiving.refusedStart("--jvm", "-Xbootclasspath/a:" + archiving.scratch()))
                    .contains("archive_command", "commit_log: true");
        }
    }
}
