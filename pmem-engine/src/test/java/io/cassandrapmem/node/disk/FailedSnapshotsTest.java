package io.cassandrapmem.node.disk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FailedSnapshotsTest {
    @AutoClose("stop")
    private final Jobs jobs = new Jobs();

    @Test
    void aDeletionThatIsTriedAgainSparesANewSnapshotWithTheSameTag(@TempDir Path table) throws IOException {
        FailedSnapshots failed = new FailedSnapshots(jobs);
        Path obstacle = Files.createFile(table.resolve("snapshots"));
        Path snapshot = obstacle.resolve("nightly");
        failed.delete(Job.Subject.of("pmem", "ks.t"), List.of(snapshot));
        assertThat(jobs.shown()).hasSize(1);

        Files.delete(obstacle);
        failed.finishDeleting(List.of(snapshot));
        Files.createDirectories(snapshot);

        assertTimeoutPreemptively(Duration.ofMinutes(1), () -> {
            while (!jobs.shown().isEmpty()) {
                Thread.sleep(10);
            }
        });
        assertThat(snapshot).isDirectory();
    }
}
