package io.cassandrapmem.overlay;

import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/** Space in a heap that is counted as taken until a write has ended, one way or the other. */
public interface Admission extends AutoCloseable {
    Admission FREE = () -> {};

    @Override
    void close();

    default Admission and(Admission other) {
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
                Admission.this.close();
                super.close();
            }
        };
    }
}
