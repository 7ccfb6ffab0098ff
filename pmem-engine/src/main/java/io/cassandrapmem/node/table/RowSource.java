package io.cassandrapmem.node.table;

import io.cassandrapmem.storage.format.RowSink;
import io.cassandrapmem.storage.partition.SmallPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.jspecify.annotations.Nullable;

/** A place in a heap from which the short path can read whole partitions. Implementations are thread-safe. */
public interface RowSource {
    Generation generation();

    /**
     * Returns a copy of a small partition, an empty result if it has no rows, an {@linkplain SmallPartition#unknown
     * unknown} result if the source lacks it, and otherwise null.
     */
    @Nullable
    SmallPartition readSmall(DecoratedKey key);

    /** As {@link Generation#projectWide}, and also returns false if the source does not have the whole partition. */
    boolean projectWide(DecoratedKey key, Slices slices, int limit, RowSink rows);

    /** Counts a read that this source has answered without Cassandra's local read. */
    default void recordRead(DecoratedKey key) {}

    /**
     * Runs Cassandra's local read of a partition that {@link #readSmall} has returned, so that the read needs no file.
     */
    default <T> T runLocalRead(DecoratedKey key, SmallPartition partition, Supplier<T> read) {
        return read.get();
    }
}
