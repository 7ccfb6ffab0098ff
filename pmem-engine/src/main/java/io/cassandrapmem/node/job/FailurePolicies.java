package io.cassandrapmem.node.job;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.cassandra.concurrent.ScheduledExecutors;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.io.sstable.CorruptSSTableException;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.JVMStabilityInspector;

/** Passes a heap's failures to Cassandra's failure policies, each as the most similar failure of stock Cassandra. */
public final class FailurePolicies {
    private FailurePolicies() {}

    /**
     * Applies {@code commit_failure_policy} for a heap that has stopped taking writes, as if the commit log had failed.
     * Must not be called on a Netty event loop, because the policy may stop the event loops.
     */
    public static void heapStopped(Path directory, Throwable cause) {
        CommitLog.handleCommitError("The heap in " + directory + " takes no more writes", cause);
    }

    /** Applies {@code commit_failure_policy}, because the rows of a damaged delta are left only in the commit log. */
    public static void deltaDamaged(Path directory, Throwable damage) {
        CommitLog.handleCommitError(
                "Recent writes in the heap in " + directory + " cannot be read. Restart the node, which replays them",
                damage);
    }

    /**
     * Logs and counts a failure as an uncaught exception of the calling thread. The failure policies run on another
     * thread, so that the calling thread survives.
     */
    public static void threadFailed(Throwable failure) {
        Thread failed = Thread.currentThread();
        ScheduledExecutors.nonPeriodicTasks.execute(() -> JVMStabilityInspector.uncaughtException(failed, failure));
    }

    /**
     * Reports damage in a heap as a corrupt SSTable, on which the disk failure policies {@code stop_paranoid} and
     * {@code die} act. Does nothing while the node is starting: the policy {@code stop} would then end the node too,
     * and an operator could never scrub the table. Damage found during startup is therefore only logged and shown.
     */
    static void damageFound(Throwable damage) {
        if (StorageService.instance.isDaemonSetupCompleted()) {
            String description = Damage.describe(damage);
            JVMStabilityInspector.inspectThrowable(
                    new CorruptSSTableException(new IOException(description), new File("pmem heap")));
        }
    }
}
