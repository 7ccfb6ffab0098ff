package io.cassandrapmem.node.disk;

import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javax.annotation.concurrent.GuardedBy;

/**
 * Deletes the folders of snapshots that have failed. A failed deletion is retried later, and the retry must not delete
 * a newer snapshot with the same tag. So a folder is deleted only while it is in {@link #undeleted}, and a new snapshot
 * first calls {@link #finishDeleting}, which removes its folders from that set.
 *
 * <p>Thread-safe: the threads that take snapshots and the upkeep threads call it. This object's monitor guards the set,
 * and is held while a folder is deleted.
 */
public final class FailedSnapshots {
    private final Jobs jobs;

    @GuardedBy("this")
    private final Set<Path> undeleted = new HashSet<>();

    FailedSnapshots(Jobs jobs) {
        this.jobs = jobs;
    }

    /** Deletes a snapshot's folders now or, if that fails, in the background. */
    public void delete(Job.Subject table, List<Path> folders) {
        List<Path> copy = List.copyOf(folders);
        synchronized (this) {
            undeleted.addAll(copy);
        }
        jobs.runNowOrLater(table, () -> finishDeleting(copy));
    }

    /**
     * Deletes each of the given folders that still belongs to a failed snapshot. Every snapshot must call this method
     * before it writes to its folders, and must fail if the call throws.
     */
    public synchronized void finishDeleting(List<Path> folders) {
        for (Path folder : folders) {
            if (undeleted.contains(folder)) {
                StrictFiles.unchecked(() -> StrictFiles.delete(folder));
                undeleted.remove(folder);
            }
        }
    }
}
