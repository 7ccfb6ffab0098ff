package io.cassandrapmem.node.lifecycle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.node.disk.DiskBudget;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.store.Generation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.apache.cassandra.service.snapshot.SnapshotLoader;
import org.apache.cassandra.service.snapshot.TableSnapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OrphansTest {
    @TempDir
    private Path data;

    @AutoClose
    private final SimulatedStore store = new SimulatedStore(MediumKind.DAX);

    @AutoClose("stop")
    private final Jobs jobs = new Jobs();

    private Generation orphan;

    @BeforeEach
    void makeOrphan() {
        PlainTable table = new PlainTable(store.store(), new FakeClock());
        table.insert(1, IntStream.range(0, 10));
        table.generation().markOrphan();
        store.loseAndRegainPower();
        orphan = store.store().generations().get(0);
    }

    @Test
    void anOrphanBecomesASnapshotThatCassandraFindsAndOverwritesNone() throws IOException {
        Files.createDirectories(folder().resolve("snapshots/orphan-1"));

        export();
        waitUntil(() -> orphan.isRetired() && store.store().forest().trees(0).size() == 1);

        assertThat(new SnapshotLoader(List.of(data)).loadSnapshots())
                .extracting(TableSnapshot::getTag)
                .containsExactlyInAnyOrder("orphan-1", "orphan-1-2");
        assertThat(folder().resolve("snapshots/orphan-1-2"))
                .isDirectoryContaining("glob:**-Data.db")
                .isDirectoryContaining("glob:**/schema.cql")
                .isDirectoryContaining("glob:**/manifest.json");
        assertThat(StrictFiles.list(folder())).containsExactly(folder().resolve("snapshots"));
        assertThat(store.store().generations()).isEmpty();
    }

    @Test
    void anOrphanThatCannotBeExportedStaysAndIsTriedAgain() throws IOException {
        Files.writeString(data.resolve("ks"), "in the way");

        export();
        waitUntil(() -> jobs.shown().stream().anyMatch(job -> job.kind == Job.Kind.EXPORT && job.failures() > 1));
        assertThat(store.store().generations())
                .extracting(Generation::partitionCount)
                .containsExactly(1L);

        Files.delete(data.resolve("ks"));
        waitUntil(() -> store.store().generations().isEmpty() && jobs.shown().isEmpty());
        assertThat(folder().resolve("snapshots/orphan-1")).isDirectoryContaining("glob:**-Data.db");
    }

    private Path folder() {
        return data.resolve("ks/t-" + PlainTable.METADATA.id.toHexString());
    }

    private void export() {
        new Orphans(jobs, new DiskBudget(jobs, Map::of))
                .submit(
                        FileLedger.Owner.of("pmem", "ks.t", List.of(folder())),
                        new FileLedger(data.resolve("1.files")),
                        List.of(orphan),
                        Set.of());
    }

    private static void waitUntil(BooleanSupplier condition) {
        assertTimeoutPreemptively(Duration.ofMinutes(1), () -> {
            while (!condition.getAsBoolean()) {
                Thread.sleep(10);
            }
        });
    }
}
