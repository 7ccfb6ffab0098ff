package io.cassandrapmem.overlay;

import java.util.Collection;
import org.apache.cassandra.db.Mutation;

/**
 * One update of a base table that goes to a {@link ResidentMemtable}, together with the resulting updates of the
 * table's views. Not thread-safe: only the thread that applies the mutation uses it, calling {@link #defer} before
 * {@link #write}.
 */
public interface ViewWrite {
    /**
     * Keeps the views' updates for {@link #write}. Called from {@code TableViews.pushViewReplicaUpdates}, at the point
     * where Cassandra would send the updates. Not called if there are no updates.
     *
     * @param send sends the updates to the views' replicas, as Cassandra would have done
     */
    void defer(Collection<Mutation> updates, Runnable send);

    /**
     * Writes the base table, and then sends the deferred updates of its views. Called from
     * {@code Keyspace.applyInternal}.
     *
     * @param base writes the update of the base table
     */
    void write(Runnable base);
}
