package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.node.disk.DiskBudget;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.OrphanSnapshot;
import io.cassandrapmem.node.disk.SSTableFiles;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.storage.store.Generation;
import java.util.List;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns the generations and SSTables of tables that no longer exist into snapshots, and then frees their space. A
 * generation is retired only after its snapshot is durable, so the worst result of a crash is a second snapshot of the
 * same rows. This class has no mutable state; the work runs on the threads of {@link Jobs}.
 */
final class Orphans {
    private static final Logger LOG = LoggerFactory.getLogger(Orphans.class);

    private final Jobs jobs;
    private final DiskBudget disks;

    Orphans(Jobs jobs, DiskBudget disks) {
        this.jobs = jobs;
        this.disks = disks;
    }

    /**
     * Exports the remaining data of one table in the background, and retries until the export succeeds.
     *
     * @param sstables the SSTables in the table's folders that belong in the same snapshot as the generations. The
     *     ledger must list them as orphaned.
     */
    void submit(FileLedger.Owner table, FileLedger ledger, List<Generation> orphans, Set<String> sstables) {
        Job job = jobs.create(Job.Kind.EXPORT, table);
        OrphanSnapshot snapshot = new OrphanSnapshot(disks, table, ledger.ids);
        long number = orphans.stream().mapToLong(Generation::number).max().orElse(0);
        jobs.submit(job, () -> {
            if (!sstables.isEmpty() || !orphans.stream().allMatch(Generation::isEmpty)) {
                LOG.warn(
                        "The heap held rows of {}, a table that no longer exists. They are now its snapshot {}",
                        table.tableName(),
                        snapshot.write(job, "orphan-" + number, orphans, sstables));
            }
            jobs.runNowOrLater(table, () -> {
                for (String sstable : sstables) {
                    StrictFiles.unchecked(() -> SSTableFiles.delete(table.folders(), sstable));
                    ledger.forget(sstable);
                }
                orphans.forEach(Generation::retire);
                orphans.forEach(Generation::discard);
            });
        });
    }
}
