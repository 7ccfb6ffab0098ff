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

/** A piece of work as {@code nodetool compactionstats} shows it, and as {@code nodetool stop} and TRUNCATE end it. */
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
     * Counts work as done.
     *
     * @throws CompactionInterruptedException if it has been asked to stop
     */
    public void advance(long bytes) {
        doneBytes.addAndGet(bytes);
        if (isStopRequested()) {
            throw new CompactionInterruptedException(getCompactionInfo());
        }
    }

    /** Waits out any pause, unless it is stopped meanwhile. */
    public void inTurn(TableGate gate, Runnable work) {
        inTurnWithin(Long.MAX_VALUE, gate, work);
    }

    /** The same, but returns false, having done nothing, if the pause lasts longer. */
    boolean inTurnWithin(long patienceNanos, TableGate gate, Runnable work) {
        long startNanos = System.nanoTime();
        advance(0);
        while (!gate.tryTurn(work)) {
            if (System.nanoTime() - startNanos > patienceNanos) {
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
