package io.cassandrapmem.node.lifecycle;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.node.disk.FileLedger;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests the reset of a node that has lost its heap, and whose data directory has no {@code pmem-heaps} folder. */
class HeapResetTest {
    @TempDir
    private Path root;

    private Path data;

    @BeforeEach
    void makeDataDirectory() throws IOException {
        DatabaseDescriptor.clientInitialization(false);
        data = Files.createDirectories(root.resolve("data"));
    }

    @Test
    void aDataDirectoryThatWasWipedNeedsNoRefill() {
        assertThat(reset().heapsAwaitingRefill()).isEmpty();
    }

    @Test
    void aDataDirectoryThatHasLostOnlyItsRecordsNeedsARefill() {
        new FileLedger(root.resolve("lost.files"))
                .update(FileLedger.Owner.of("pmem", "ks.t", List.of(data.resolve("ks/t-1"))));

        assertThat(reset().heapsAwaitingRefill()).containsExactly("pmem");
    }

    private StoppedNode reset() {
        HeapReset.run("pmem", new HeapPath(root.resolve("heap")), List.of(data));
        return new StoppedNode(List.of(data));
    }
}
