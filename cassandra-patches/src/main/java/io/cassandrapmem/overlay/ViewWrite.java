package io.cassandrapmem.overlay;

import java.util.Collection;
import org.apache.cassandra.db.Mutation;

/** One update of a base table that a {@link ResidentMemtable} takes, with the updates of its views. One thread uses it. */
public interface ViewWrite {
    /**
     * Takes the views' updates in place of their being sent. It is not called if there are none.
     *
     * @param send sends them to the views' replicas, as Cassandra would have
     */
    void defer(Collection<Mutation> updates, Runnable send);

    /** Writes the base table, and then its views. */
    void write(Runnable base);
}
