package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.Compressor;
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
     * The space that a run of a wide partition takes beyond its entry: block rounding and a share of the tree nodes.
     */
    private static final int RUN_OVERHEAD_BYTES = 16;

    private CellEstimate() {}

    static long of(TableContext table, Compressor compressor, Entry partition, View view) {
        if (partition.subtreeCount() > 0) {
            return ofWide(table, compressor, partition.subtree(0), view);
        }
        if (!partition.isWhole()) {
            return table.format().metadata().regularColumns().size();
        }
        PartitionContent content = PartitionRows.contentOf(table, compressor, partition, view);
        long cells = cellsOf(content.row(Clustering.STATIC_CLUSTERING, null));
        for (Iterator<Row> rows = content.rows(Slice.ALL, false, null); rows.hasNext(); ) {
            cells += cellsOf(rows.next());
        }
        return cells;
    }

    private static long ofWide(TableContext table, Compressor compressor, Subtree rows, View view) {
        // Sample from the end, because the first entry may be the static row, which is not typical of the other rows.
        Cursor cursor = rows.cursor(view, Scan.from(null, true, false));
        long cells = 0;
        long storedBytes = 0;
        int readBytes = 0;
        for (Entry entry = cursor.next(0); entry != null; entry = cursor.next(0)) {
            if (readBytes >= MAX_READ_BYTES) {
                return Math.round((double) cells * rows.sizeBytes() / storedBytes);
            }
            Run run = new Run(entry);
            if (run.plainBytes > Commit.MAX_BLOCK_BYTES) {
                cells += table.format().metadata().regularColumns().size();
            } else {
                for (StoredRow row : run.content(view, compressor).rows) {
                    cells += cellsOf(row.decode(table.format(), null));
                }
            }
            storedBytes += (long) entry.valueOffset() + entry.storedValueLength() + RUN_OVERHEAD_BYTES;
            readBytes += Math.min(entry.valueOffset() + run.plainBytes, Commit.MAX_BLOCK_BYTES);
        }
        return cells;
    }

    private static int cellsOf(@Nullable Row row) {
        return row == null ? 0 : Iterables.size(row.cells());
    }
}
