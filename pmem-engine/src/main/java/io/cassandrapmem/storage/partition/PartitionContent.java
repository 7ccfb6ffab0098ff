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
 * The rows and range tombstones of one partition, in either of its two forms. The static row is a row like any other,
 * except that no slice selects it. Range tombstones are disjoint. No iterator survives a change.
 */
interface PartitionContent {
    /** Null as the filter decodes every column. */
    @Nullable
    Row row(Clustering<?> clustering, @Nullable ColumnFilter filter);

    Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter);

    /** The first rows of a slice, with every column. */
    BoundedSlice<Row> firstRows(Slice slice, BoundedSlice.Taker taker);

    /** The size of the stored static row, found without reading a large one. Zero if there is none. */
    int staticRowBytes();

    /** The range tombstones that overlap a slice, whole. */
    Iterator<RangeTombstone> ranges(Slice slice, boolean reversed);

    boolean hasRanges();

    boolean isEmpty();

    void put(Row row);

    void remove(Clustering<?> clustering);

    /** It must overlap none that is there. */
    void put(RangeTombstone range);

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
