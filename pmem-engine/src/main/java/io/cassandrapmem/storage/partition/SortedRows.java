package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.RowFormat;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * Encoded rows in clustering order, on the Java heap: those of a packed partition, or of one run of a wide partition.
 * Only the rows that a search or a change touches are decoded. Not thread-safe, even for reads.
 */
final class SortedRows {
    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final List<StoredRow> rows;
    private long sizeBytes;
    /** The index after the row that was merged last. An update's rows are sorted, so its next row is often there. */
    private int nextToMerge;

    SortedRows(RowFormat format) {
        this(format, new ArrayList<>(), 0);
    }

    private SortedRows(RowFormat format, List<StoredRow> rows, long sizeBytes) {
        this.format = format;
        this.comparator = format.metadata().comparator;
        this.rows = rows;
        this.sizeBytes = sizeBytes;
        this.nextToMerge = rows.size();
    }

    /** Returns the rows of a run, for reading only. */
    static SortedRows viewOf(RowFormat format, RunContent run) {
        return new SortedRows(format, run.rows, run.plainBytes);
    }

    /** Returns the rows of a run, for a change that is most likely an append. */
    static SortedRows copyOf(RowFormat format, RunContent run) {
        List<StoredRow> copy = new ArrayList<>(run.rows.size() + 1);
        for (int i = 0; i < run.rows.size(); i++) {
            copy.add(run.rows.get(i));
        }
        return new SortedRows(format, copy, run.plainBytes);
    }

    /** Adds a row that sorts after all others. */
    void append(StoredRow row) {
        insert(rows.size(), row);
    }

    /** Returns the rows. The caller must not change the list. */
    List<StoredRow> all() {
        return rows;
    }

    long sizeBytes() {
        return sizeBytes;
    }

    @Nullable
    StoredRow get(Clustering<?> clustering) {
        int index = search(clustering);
        return index < 0 ? null : rows.get(index);
    }

    List<StoredRow> in(Slice slice) {
        int from = countBefore(slice.start());
        int to = countBefore(slice.end());
        return from == 0 && to == rows.size() ? rows : rows.subList(from, Math.max(from, to));
    }

    /** Returns the number of rows that sort before a bound. */
    int countBefore(ClusteringBound<?> bound) {
        // A bound never compares equal to a row's clustering, so the search always returns an insertion point.
        return bound.isBottom() ? 0 : bound.isTop() ? rows.size() : ~search(bound);
    }

    void put(Row row) {
        StoredRow encoded = StoredRow.encode(format, row);
        int index = search(row.clustering());
        if (index >= 0) {
            replace(index, encoded);
        } else {
            insert(~index, encoded);
        }
    }

    /** See {@link PartitionContent#mergeWithoutDecoding}. */
    boolean mergeWithoutDecoding(Row update) {
        int index = searchNextToMerge(update.clustering());
        nextToMerge = (index < 0 ? ~index : index) + 1;
        if (index < 0) {
            insert(~index, StoredRow.encode(format, update));
            return true;
        }
        StoredRow merged = rows.get(index).mergeAsBytes(format, update);
        if (merged != null) {
            replace(index, merged);
        }
        return merged != null;
    }

    /** Returns false if there was no such row. */
    boolean remove(Clustering<?> clustering) {
        int index = search(clustering);
        if (index >= 0) {
            sizeBytes -= rows.remove(index).length;
        }
        return index >= 0;
    }

    private void insert(int index, StoredRow row) {
        rows.add(index, row);
        sizeBytes += row.length;
    }

    private void replace(int index, StoredRow row) {
        sizeBytes += (long) row.length - rows.set(index, row).length;
    }

    /** As {@link #search}, and faster for a row that belongs at {@link #nextToMerge}. */
    private int searchNextToMerge(Clustering<?> clustering) {
        if (nextToMerge > 0 && nextToMerge < rows.size() && compare(nextToMerge, clustering) == 0) {
            return nextToMerge;
        }
        boolean isAppend = nextToMerge > 0 && nextToMerge == rows.size() && compare(nextToMerge - 1, clustering) < 0;
        return isAppend ? ~nextToMerge : search(clustering);
    }

    private int compare(int index, ClusteringPrefix<?> prefix) {
        return comparator.compare(rows.get(index).clustering(format), prefix);
    }

    /** As {@code Collections.binarySearch}, whose shared call sites the JIT compiler cannot inline for this list. */
    private int search(ClusteringPrefix<?> prefix) {
        int low = 0;
        int high = rows.size();
        while (low < high) {
            int middle = (low + high) >>> 1;
            int order = compare(middle, prefix);
            if (order == 0) {
                return middle;
            } else if (order < 0) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return ~low;
    }
}
