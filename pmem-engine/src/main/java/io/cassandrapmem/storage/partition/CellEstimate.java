package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import java.util.Iterator;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * Estimates the number of cells in a partition by reading only a few kilobytes. A row that is too large to read counts
 * as one cell per regular column. For a wide partition, the count is extrapolated from the last rows.
 */
final class CellEstimate {
    private static final int MAX_READ_BYTES = 8 << 10;
    /**
     * The space that a row of a wide partition takes beyond its entry: block rounding and a share of the tree nodes.
     */
    private static final int ROW_OVERHEAD_BYTES = 16;

    private CellEstimate() {}

    static long of(TableContext table, Entry partition, View view) {
        if (partition.subtreeCount() > 0) {
            return ofWide(table, partition.subtree(0), view);
        }
        if (!partition.isWhole()) {
            return table.format().metadata().regularColumns().size();
        }
        PartitionContent content = PartitionRows.contentOf(table, partition, view);
        long cells = cellsOf(content.row(Clustering.STATIC_CLUSTERING, null));
        for (Iterator<Row> rows = content.rows(Slice.ALL, false, null); rows.hasNext(); ) {
            cells += cellsOf(rows.next());
        }
        return cells;
    }

    private static long ofWide(TableContext table, Subtree rows, View view) {
        // Sample from the end, because the first entry may be the static row, which is not typical of the other rows.
        Cursor cursor = rows.cursor(view, Scan.from(null, true, false));
        long cells = 0;
        long storedBytes = 0;
        int readBytes = 0;
        for (Entry row = cursor.next(0); row != null; row = cursor.next(0)) {
            if (readBytes >= MAX_READ_BYTES) {
                return Math.round((double) cells * rows.sizeBytes() / storedBytes);
            }
            cells += row.isWhole()
                    ? cellsOf(table.format().decodeRow(row.array(), row.valueOffset(), row.valueLength()))
                    : table.format().metadata().regularColumns().size();
            storedBytes += (long) row.valueOffset() + row.storedValueLength() + ROW_OVERHEAD_BYTES;
            readBytes += row.isWhole() ? row.array().length : Commit.MAX_BLOCK_BYTES;
        }
        return cells;
    }

    private static int cellsOf(@Nullable Row row) {
        return row == null ? 0 : Iterables.size(row.cells());
    }
}
