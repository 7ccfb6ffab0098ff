package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.node.table.TableGate;
import java.util.Collection;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.cassandra.db.compaction.CompactionInfo;
import org.apache.cassandra.db.compaction.CompactionInterruptedException;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.TimeUUID;

/**
 * Registers a task of the engine among Cassandra's active compactions until it is closed, so that
 * {@code nodetool compactionstats} shows the task, and {@code nodetool stop} and TRUNCATE can stop it.
 *
 * <p>The task's own thread advances the progress, which is an atomic counter. Any thread may read the progress or
 * request a stop.
 */
public final class TaskProgress extends CompactionInfo.Holder implements AutoCloseable {
    private static final long WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final CompactionInfo info;
    private final AtomicLong doneBytes = new AtomicLong();

    private TaskProgress(CompactionInfo info) {
        this.info = info;
    }

    public static TaskProgress begin(
            TableMetadata table, OperationType type, long totalBytes, Collection<SSTableReader> sstables) {
        // A compressed size of zero tells other compactions that this one needs no disk.
        TaskProgress progress = new TaskProgress(
                new CompactionInfo(table, type, 0, totalBytes, 0, TimeUUID.Generator.nextTimeUUID(), sstables));
        CompactionManager.instance.active.beginCompaction(progress);
        return progress;
    }

    /**
     * Counts bytes as done. A call with 0 only checks for a stop request.
     *
     * @throws CompactionInterruptedException if the task has been asked to stop
     */
    public void advance(long bytes) {
        doneBytes.addAndGet(bytes);
        if (isStopRequested()) {
            throw new CompactionInterruptedException(getCompactionInfo());
        }
    }

    /**
     * Runs the work in a turn of the gate, after waiting for as long as the gate is paused.
     *
     * @throws CompactionInterruptedException if the task is asked to stop before the work begins
     */
    public void inTurn(TableGate gate, Runnable work) {
        inTurnWithin(Long.MAX_VALUE, gate, work);
    }

    /** Like {@link #inTurn}, but returns false without running the work if the gate stays paused beyond the timeout. */
    boolean inTurnWithin(long timeoutNanos, TableGate gate, Runnable work) {
        long startNanos = System.nanoTime();
        advance(0);
        while (!gate.tryTurn(work)) {
            if (System.nanoTime() - startNanos > timeoutNanos) {
                return false;
            }
            LockSupport.parkNanos(WAIT_NANOS);
            advance(0);
        }
        return true;
    }

    @Override
    public CompactionInfo getCompactionInfo() {
        return info.forProgress(Math.min(doneBytes.get(), info.getTotal()), info.getTotal(), 0);
    }

    @Override
    public boolean isGlobal() {
        return false;
    }

    @Override
    public void close() {
        CompactionManager.instance.active.finishCompaction(this);
    }
}
