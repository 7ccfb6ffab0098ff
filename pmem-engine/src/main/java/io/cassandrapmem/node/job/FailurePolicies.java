package io.cassandrapmem.node.job;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.cassandra.concurrent.ScheduledExecutors;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.io.sstable.CorruptSSTableException;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.JVMStabilityInspector;

/** Hands a heap's failures to Cassandra's failure policies, as the failures of stock Cassandra that they resemble. */
public final class FailurePolicies {
    private FailurePolicies() {}

    /** A heap that has stopped is a commit log that has failed. The caller must not be an event loop, which the policy may stop. */
    public static void heapStopped(Path directory, Throwable cause) {
        CommitLog.handleCommitError("The heap in " + directory + " takes no more writes", cause);
    }

    /** Logs and counts a failure as if it had ended the calling thread, and applies the policies on another, so that it does not. */
    public static void threadFailed(Throwable failure) {
        Thread failed = Thread.currentThread();
        ScheduledExecutors.nonPeriodicTasks.execute(() -> JVMStabilityInspector.uncaughtException(failed, failure));
    }

    /**
     * Damage in a heap is a corrupt SSTable: {@code stop_paranoid} and {@code die} act on it. During a start, {@code stop}
     * would end the node too, and no operator could ever scrub the table; so damage met then is only logged and shown.
     */
    static void damageFound(Throwable damage) {
        if (StorageService.instance.isDaemonSetupCompleted()) {
            String description = Damage.describe(damage);
            JVMStabilityInspector.inspectThrowable(
                    new CorruptSSTableException(new IOException(description), new File("pmem heap")));
        }
    }
}
