package io.cassandrapmem.node.table;

import io.cassandrapmem.storage.store.CommitQueue;
import io.cassandrapmem.storage.store.Generation;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.jspecify.annotations.Nullable;

/** What the short path needs of a memtable whose rows are a generation. Implementations are thread-safe. */
public interface ShortPathMemtable {
    /** Returns null if the memtable is one of Cassandra's own. */
    static @Nullable ShortPathMemtable of(@Nullable Memtable memtable) {
        return memtable instanceof ShortPathMemtable ? (ShortPathMemtable) memtable : null;
    }

    PmemTable table();

    ColumnFamilyStore cfs();

    MemtableHeap home();

    Generation generation();

    /** Returns the source that may answer for all of this node's data of the table, or null if there is none. */
    @Nullable
    RowSource rowSource();

    /** Returns whether a small update needs no wait, and no other work than its commit and its commit log entry. */
    boolean takesWritesAtOnce();

    /** Returns whether the caller must append an update to the commit log before choosing the update's memtable. */
    boolean logsShortWrites();

    /** Counts an update that has been committed to the generation. */
    void recordWrite(PartitionUpdate update, long startNanos);

    default boolean offersShortPath() {
        return home().settings().shortPath;
    }

    /**
     * Applies a small update if {@link Generation#tryPut} can. The caller is inside a write group.
     *
     * @return false if nothing was written, and the caller must apply the update in another way
     */
    default boolean tryPut(PartitionUpdate update) {
        long startNanos = System.nanoTime();
        boolean taken = generation().tryPut(update);
        if (taken) {
            recordWrite(update, startNanos);
        }
        return taken;
    }

    /**
     * Gives a small update to the heap's committers. The caller stays inside its write group until the outcome.
     *
     * @return the queue, which the caller must wake; null if the queue is full
     */
    default @Nullable CommitQueue tryQueue(PartitionUpdate update, CommitQueue.Listener listener) {
        long startNanos = System.nanoTime();
        CommitQueue queue = home().commitQueue();
        boolean isQueued = queue.offer(generation(), update, isApplied -> {
            listener.onOutcome(isApplied);
            if (isApplied) {
                recordWrite(update, startNanos);
            }
        });
        return isQueued ? queue : null;
    }
}
