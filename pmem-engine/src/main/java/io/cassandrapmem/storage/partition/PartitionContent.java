package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import java.util.Iterator;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * The rows and range tombstones of one partition, in packed or wide form. The static row is handled like any other row,
 * except that no slice selects it. Range tombstones are disjoint. A change invalidates all open iterators.
 * Implementations are not thread-safe.
 */
interface PartitionContent {
    /** Returns the row with this clustering, or null if there is none. A null filter decodes every column. */
    @Nullable
    Row row(Clustering<?> clustering, @Nullable ColumnFilter filter);

    Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter);

    /** Returns the first rows of a slice, with all columns. A wide partition returns only what the budget allows. */
    BoundedSlice<Row> firstRows(Slice slice, BoundedSlice.Budget budget);

    /** Returns the stored size of the static row, or 0 if there is none. A large static row is not read. */
    int staticRowBytes();

    /** Returns the range tombstones that overlap a slice, without clipping them to the slice. */
    Iterator<RangeTombstone> ranges(Slice slice, boolean reversed);

    boolean hasRanges();

    boolean isEmpty();

    void put(Row row);

    /**
     * Merges an update that nothing shadows into its row, if that needs no decoding of stored cells.
     *
     * @return false if nothing has changed, and the caller must decode the row and merge
     */
    boolean mergeWithoutDecoding(Row update);

    void remove(Clustering<?> clustering);

    /** Adds a range tombstone, which must not overlap any stored range tombstone. */
    void put(RangeTombstone range);

    /** Removes a range tombstone, which must be stored with exactly these bounds. */
    void remove(RangeTombstone range);

    default void copyTo(PartitionContent target) {
        Row staticRow = row(Clustering.STATIC_CLUSTERING, null);
        if (staticRow != null && !staticRow.isEmpty()) {
            target.put(staticRow);
        }
        Iterators.filter(rows(Slice.ALL, false, null), row -> !row.isEmpty()).forEachRemaining(target::put);
        ranges(Slice.ALL, false).forEachRemaining(target::put);
    }

    static boolean overlap(ClusteringComparator comparator, Slice one, Slice other) {
        return comparator.compare(one.start(), other.end()) < 0 && comparator.compare(other.start(), one.end()) < 0;
    }
}
