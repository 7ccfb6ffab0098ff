package io.cassandrapmem.node.disk;

import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Deletes the folders of snapshots that have failed. A deletion may have to be tried again later, and must then not hit a new
 * snapshot with the same tag. This object's monitor guards the list, and is held while a folder is deleted.
 */
public final class FailedSnapshots {
    private final Jobs jobs;
    private final Set<Path> undeleted = new HashSet<>();

    FailedSnapshots(Jobs jobs) {
        this.jobs = jobs;
    }

    /** Deletes a snapshot's folders now or, if that fails, in the background. */
    public void delete(Job.Subject table, List<Path> folders) {
        List<Path> fixed = List.copyOf(folders);
        synchronized (this) {
            undeleted.addAll(fixed);
        }
        jobs.runNowOrLater(table, () -> finishDeleting(fixed));
    }

    /** Every snapshot calls this before it writes to its folders, and must fail if the call throws. */
    public synchronized void finishDeleting(List<Path> folders) {
        for (Path folder : folders) {
            if (undeleted.contains(folder)) {
                StrictFiles.unchecked(() -> StrictFiles.delete(folder));
                undeleted.remove(folder);
            }
        }
    }
}
