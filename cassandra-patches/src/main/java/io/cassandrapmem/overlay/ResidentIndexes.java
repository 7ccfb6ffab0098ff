package io.cassandrapmem.overlay;

import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.jspecify.annotations.Nullable;

/** The heap's part in a table's secondary indexes. Each default is the part of a table that is not in a heap. */
public interface ResidentIndexes {
    ResidentIndexes NONE = new ResidentIndexes() {};

    /** Stands in for the index's own initialisation task, which it runs once the heap has the index's entries. */
    default @Nullable Callable<?> initialisation(Index index) {
        return index.getInitializationTask();
    }

    /** Asked when a build has ended. An answer of false keeps the index from answering queries. */
    default boolean approve(Index index) {
        return true;
    }

    /** Makes the heap's entries anew. Any that it has serve until then. */
    default void build(Index index) {}

    default void drop(Index index) {}

    /** One partition of a legacy index's hidden table, with the entries of the rows in the heap. */
    default UnfilteredRowIterator read(
            CassandraIndex index,
            DecoratedKey value,
            ClusteringIndexFilter filter,
            long nowSecond,
            Supplier<UnfilteredRowIterator> hiddenTable) {
        return hiddenTable.get();
    }
}
