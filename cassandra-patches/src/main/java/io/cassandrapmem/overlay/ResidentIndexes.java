package io.cassandrapmem.overlay;

import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.jspecify.annotations.Nullable;

/**
 * Maintains and reads the entries that a table's secondary indexes have in the heap. The default methods describe a
 * table that is not in a heap.
 */
public interface ResidentIndexes {
    ResidentIndexes NONE = new ResidentIndexes() {};

    /**
     * Returns the task that Cassandra runs in place of the index's own initialisation task. If the heap lacks the
     * index's entries, the returned task builds them first and then runs the index's own task.
     *
     * <p>Called from {@code SecondaryIndexManager.buildIndex}, on the thread that opens the table or applies a schema
     * change, normally with the monitor of the {@code SecondaryIndexManager} held. Cassandra runs the task on another
     * thread.
     *
     * @return null if the index needs no initialisation
     */
    default @Nullable Callable<?> initialisation(Index index) {
        return index.getInitializationTask();
    }

    /**
     * Returns whether the index may answer queries now that a build has ended. Called from
     * {@code SecondaryIndexManager.makeIndexQueryable}, on the thread that ends the build, which may hold the monitor
     * of the {@code SecondaryIndexManager}.
     */
    default boolean approve(Index index) {
        return true;
    }

    /**
     * Rebuilds the index's entries in the heap. Any existing entries stay in place until the new entries are complete.
     * Called from {@code SecondaryIndexManager.rebuildIndexesBlocking}: on a JMX thread for {@code nodetool
     * rebuild_index} or a scrub, or on the engine's thread that retries a failed build.
     */
    default void build(Index index) {}

    /**
     * Removes the index's entries from the heap. Called from {@code SecondaryIndexManager.removeIndex}, on the thread
     * that applies the schema change, with the monitor of the {@code SecondaryIndexManager} held.
     */
    default void drop(Index index) {}

    /**
     * Reads one partition of a legacy index's hidden table, merged with the index entries of the rows in the heap.
     * Called from {@code CassandraIndexSearcher.queryIndex}, on the thread that executes the read.
     *
     * @param value the indexed value, which is the partition key of the hidden table
     * @param hiddenTable reads the partition from the hidden table alone
     */
    default UnfilteredRowIterator read(
            CassandraIndex index,
            DecoratedKey value,
            ClusteringIndexFilter filter,
            long nowSecond,
            Supplier<UnfilteredRowIterator> hiddenTable) {
        return hiddenTable.get();
    }
}
