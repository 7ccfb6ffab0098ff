package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Writes a fixture for {@link StoredFormatTest} of a table with a disk copy, whose node was killed while it filled the
 * entries of imported rows. It runs only when named with {@code -Dtest}, and never overwrites an existing fixture.
 */
class DiskCopyFormatWriter {
    private static final Path FIXTURE = StoredFormatTest.DISK_COPY_FIXTURES.resolve("2.zip");
    private static final int IMPORTED_ROWS = 600;

    /** The import takes fewer file operations than this, and each fill after the import reads a file. */
    private static final int OPERATIONS_BEFORE_THE_KILL = 500;

    @Test
    void write() throws IOException {
        assertThat(FIXTURE).doesNotExist();
        try (Node node = new Node(Medium.FILE)) {
            FileFaults faults = new FileFaults(node, node.data().resolve(KEYSPACE + "/hot"));
            Tiers tiers = new Tiers(node, KEYSPACE);
            node.start(faults.options(StoredFormatTest.DISK_COPY_OPTIONS)).cql().createKeyspace(KEYSPACE);
            Blobs table = new Blobs(node, "hot", "memtable = 'pmem' AND gc_grace_seconds = 2000000000");
            Blobs donor = new Blobs(node, "donor", "memtable = 'skiplist'");
            tiers.awaitState(table.name, "whole");
            table.put(0, 200, k -> 3, 0);
            tiers.flush(table.name);
            donor.put(100, 100 + IMPORTED_ROWS, k -> 5, 0);
            tiers.flush(donor.name);
            table.delete(90, 110);
            table.put(1000, 1010, k -> 7, 0);
            Tiers.sleep(1000);

            faults.arm(FileFaults.Kind.KILL, OPERATIONS_BEFORE_THE_KILL, true);
            tiers.jmx()
                    .importInto(
                            KEYSPACE,
                            table.name,
                            node.folder(KEYSPACE, donor.name).toString());
            FaultPoints.eventually(() -> assertThat(node.isRunning()).isFalse());
            faults.lift();

            Files.createDirectories(FIXTURE.getParent());
            try (FileSystem zip = FileSystems.newFileSystem(FIXTURE, Map.of("create", true))) {
                Folders.copy(node.data(), zip.getPath("data"));
                Folders.copy(node.directory().resolve("commitlog"), zip.getPath("commitlog"));
                Folders.copy(node.heap(), zip.getPath("heap"));
                // The expected answers come from the commit log and the SSTables alone.
                node.cql().disconnect();
                node.start("--stock");
                Stream<String> byKey =
                        IntStream.rangeClosed(0, 101).mapToObj(k -> "SELECT JSON * FROM ks.hot WHERE k = " + 10 * k);
                Files.writeString(
                        zip.getPath(StoredFormatTest.ANSWERS),
                        StoredFormatTest.answers(
                                node.cql(), Stream.concat(byKey, Stream.of("SELECT JSON * FROM ks.hot"))));
            }
        }
    }
}
