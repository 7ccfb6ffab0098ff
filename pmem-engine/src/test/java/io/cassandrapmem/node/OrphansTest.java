package io.cassandrapmem.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.model.FakeClock;
import io.cassandrapmem.model.PlainTable;
import io.cassandrapmem.model.SimulatedStore;
import io.cassandrapmem.store.Generation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.cassandra.service.snapshot.SnapshotLoader;
import org.apache.cassandra.service.snapshot.TableSnapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OrphansTest {
    @TempDir
    private Path data;

    @AutoClose
    private final SimulatedStore store = new SimulatedStore(MediumKind.DAX);

    private Generation orphan() {
        PlainTable table = new PlainTable(store.store(), new FakeClock());
        table.insert(1, IntStream.range(0, 10));
        table.generation().markOrphan();
        store.loseAndRegainPower();
        return store.store().generations().get(0);
    }

    private Path snapshots() {
        return data.resolve("ks/t-" + PlainTable.METADATA.id.toHexString()).resolve("snapshots");
    }

    @Test
    void anOrphanBecomesASnapshotThatCassandraFindsAndOverwritesNone() throws IOException {
        Files.writeString(
                Files.createDirectories(snapshots().resolve("orphan-1.unfinished"))
                        .resolve("left"),
                "");
        Files.createDirectories(snapshots().resolve("orphan-1"));

        Orphans.export(orphan(), List.of(data));

        assertThat(new SnapshotLoader(List.of(data)).loadSnapshots())
                .extracting(TableSnapshot::getTag)
                .containsExactlyInAnyOrder("orphan-1", "orphan-1-2");
        assertThat(snapshots().resolve("orphan-1-2"))
                .isDirectoryContaining("glob:**-Data.db")
                .isDirectoryContaining("glob:**/schema.cql")
                .isDirectoryContaining("glob:**/manifest.json")
                .isDirectoryNotContaining("glob:**/left");
        store.loseAndRegainPower();
        assertThat(store.store().generations()).isEmpty();
    }

    @Test
    void anOrphanThatCannotBeExportedStays() throws IOException {
        Files.writeString(data.resolve("ks"), "in the way");

        Orphans.export(orphan(), List.of(data));

        store.loseAndRegainPower();
        assertThat(store.store().generations())
                .extracting(Generation::partitionCount)
                .containsExactly(1L);
    }
}
