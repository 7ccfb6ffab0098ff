package io.cassandrapmem.overlay;

import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/** Space in a heap that is counted as taken until a write has ended, one way or the other. */
public interface SpaceReservation extends AutoCloseable {
    SpaceReservation FREE = () -> {};

    @Override
    void close();

    default SpaceReservation and(SpaceReservation other) {
        if (other.equals(FREE)) {
            return this;
        }
        return () -> {
            close();
            other.close();
        };
    }

    /** The context of the admitted write, which ends the admission when it is closed. */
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
