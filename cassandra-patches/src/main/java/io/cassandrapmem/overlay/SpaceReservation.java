package io.cassandrapmem.overlay;

import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/**
 * Space in a heap that counts as used until a write has succeeded or failed. The writing thread gets the reservation
 * from {@link Hooks#admit}, and must close it exactly once.
 */
public interface SpaceReservation extends AutoCloseable {
    /** Reserves nothing. */
    SpaceReservation NONE = () -> {};

    @Override
    void close();

    /** Returns a reservation that closes both this reservation and the other. */
    default SpaceReservation and(SpaceReservation other) {
        if (other.equals(NONE)) {
            return this;
        }
        return () -> {
            close();
            other.close();
        };
    }

    /**
     * Returns a write context that closes this reservation when the context is closed. Called from
     * {@code CassandraKeyspaceWriteHandler.beginWrite}, on the thread that applies the mutation.
     *
     * @param position the write's position in the commit log, or null if the write was not logged
     */
    default CassandraWriteContext context(OpOrder.Group group, @Nullable CommitLogPosition position) {
        return new CassandraWriteContext(group, position) {
            @Override
            public void close() {
                SpaceReservation.this.close();
                super.close();
            }
        };
    }
}
