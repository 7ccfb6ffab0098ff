package io.cassandrapmem.node;

import io.cassandrapmem.disk.Disks;
import io.cassandrapmem.disk.FileLedger;
import io.cassandrapmem.disk.Folders;
import io.cassandrapmem.disk.OrphanSnapshot;
import io.cassandrapmem.disk.SSTableFiles;
import io.cassandrapmem.disk.SSTableIds;
import io.cassandrapmem.job.Job;
import io.cassandrapmem.job.Jobs;
import io.cassandrapmem.store.Generation;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns the generations of tables that no longer exist into snapshots, and gives their space back. A generation is retired
 * only once its snapshot is durable, so a crash costs at most a second snapshot of the same rows.
 */
final class Orphans {
    private static final Logger LOG = LoggerFactory.getLogger(Orphans.class);

    private final Jobs jobs;
    private final Disks disks;

    Orphans(Jobs jobs, Disks disks) {
        this.jobs = jobs;
        this.disks = disks;
    }

    /**
     * Exports one table's generations in the background, and tries again until that succeeds.
     *
     * @param leftSSTables whether the table's folders hold SSTables that a DROP has left to this snapshot
     */
    void submit(FileLedger.Owner table, SSTableIds ids, List<Generation> orphans, BooleanSupplier leftSSTables) {
        Job job = jobs.create(Job.Kind.EXPORT, table);
        OrphanSnapshot snapshot = new OrphanSnapshot(jobs, disks, table, ids);
        jobs.submit(job, () -> {
            Generation newest = Collections.max(orphans, Comparator.comparingLong(Generation::number));
            boolean withSSTables = leftSSTables.getAsBoolean();
            if (withSSTables || !orphans.stream().allMatch(Generation::isEmpty)) {
                String tag = snapshot.write(
                        job, "orphan-" + newest.number(), newest.description().cql(), orphans, withSSTables);
                LOG.warn(
                        "The heap held rows of {}, a table that no longer exists. They are now its snapshot {}",
                        table.tableName(),
                        tag);
            }
            jobs.runNowOrLater(table, () -> {
                orphans.forEach(Generation::retire);
                orphans.forEach(Generation::discard);
                if (leftSSTables.getAsBoolean()) {
                    Folders.unchecked(() -> deleteSSTables(table.folders()));
                }
            });
        });
    }

    private static void deleteSSTables(List<Path> folders) throws IOException {
        for (Path folder : folders) {
            for (String name : SSTableFiles.namesIn(folder)) {
                SSTableFiles.delete(List.of(folder), name);
            }
        }
    }
}
