package io.cassandrapmem.node.disk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.job.Jobs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.io.util.File;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Each reservation is two thirds of the room, so one reservation fits and two do not, even if other processes change
 * the disk's free space a little during the test.
 */
class DiskBudgetTest {
    private static final Job.Subject TABLE = Job.Subject.of("pmem", "ks.t");

    private final Map<File, Long> compactions = new HashMap<>();

    @AutoClose("stop")
    private Jobs jobs;

    private DiskBudget disks;
    private List<Path> folders;
    private long mostBytes;

    @BeforeEach
    void twoFoldersOnOneDisk(@TempDir Path data) {
        DatabaseDescriptor.clientInitialization(false);
        jobs = new Jobs();
        disks = new DiskBudget(jobs, () -> compactions);
        folders = List.of(data.resolve("one/ks/t"), data.resolve("other/ks/t"));
        mostBytes = disks.roomBytes(folders.subList(0, 1)) / 3 * 2;
    }

    @Test
    void twoJobsNeverCountOnTheSameBytesAndClosingADraftGivesThemBack() throws IOException {
        try (SSTableDraft first = disks.draft(TABLE, folders, mostBytes)) {
            Files.writeString(first.folder().resolve("half-written"), "rows");
            assertThatThrownBy(() -> disks.draft(TABLE, folders, mostBytes))
                    .isInstanceOf(JobBlockedException.class)
                    .hasMessageContaining("Free some space");
        }

        disks.draft(TABLE, folders, mostBytes).close();
        for (Path folder : folders) {
            assertThat(StrictFiles.list(folder)).isEmpty();
        }
    }

    @Test
    void whatACompactionHasYetToWriteIsNoRoom() {
        compactions.put(new File(folders.get(1)), mostBytes);

        assertThatThrownBy(() -> disks.draft(TABLE, folders.subList(0, 1), mostBytes))
                .isInstanceOf(JobBlockedException.class);
    }
}
