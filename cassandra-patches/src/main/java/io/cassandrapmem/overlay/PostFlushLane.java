package io.cassandrapmem.overlay;

import org.apache.cassandra.concurrent.ExecutorFactory;
import org.apache.cassandra.concurrent.ExecutorPlus;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.utils.concurrent.Future;
import org.jspecify.annotations.Nullable;

/**
 * Where a table's flushes are finished, in order. Cassandra has one thread for all tables, and frees a flushed memtable only
 * from there. A spill would hold it for minutes, until no stock table had memory left; so a table that has been in a heap
 * gets a thread of its own.
 */
public final class PostFlushLane {
    private @Nullable ExecutorPlus own;

    @SuppressWarnings("FutureReturnValueIgnored") // The wait returns its own future.
    public synchronized ExecutorPlus of(ColumnFamilyStore table, ExecutorPlus shared) {
        if (own == null && !Overlay.residents(table).isEmpty()) {
            Future<?> earlierFlushes = shared.submit(() -> {});
            own = ExecutorFactory.Global.executorFactory().sequential("PmemPostFlush");
            own.execute(() -> earlierFlushes.awaitUninterruptibly());
        }
        return own == null ? shared : own;
    }
}
