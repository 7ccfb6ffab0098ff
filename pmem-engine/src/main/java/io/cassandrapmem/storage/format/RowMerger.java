package io.cassandrapmem.storage.format;

import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * Merges an update into a stored row of a {@linkplain RowFormat#isFlat flat} format without decoding the stored cells.
 * The result has exactly the bytes that decoding, Cassandra's {@code Rows.merge} and encoding would give.
 *
 * <p>The merger decides only by comparing timestamps. It gives up wherever Cassandra has a further rule: if either row
 * is deleted, or if two cells of one column have the same timestamp.
 *
 * <p>Each row needs a new merger. Not thread-safe.
 */
final class RowMerger {
    /** The number of columns is written after the cells, in the one byte that was left for it. */
    static final int MAX_COLUMNS = 0x7F;

    private static final int SPARE_BYTES = 48;

    private final RowFormat format;
    private final byte[] bytes;
    private final RowCursor stored;
    private final Output out;
    private final RowEncoder encoder;

    /** Whether {@link #stored} stands at a cell that has been neither copied nor replaced. */
    private boolean hasStoredCell;

    private int updateColumnId = -1;
    private int columnCount;
    private boolean hasTie;

    RowMerger(RowFormat format, byte[] bytes, int offset, int length) {
        this.format = format;
        this.bytes = bytes;
        this.stored = new RowCursor(format);
        stored.beginRow(bytes, offset, length);
        this.out = new Output(length + SPARE_BYTES);
        this.encoder = new RowEncoder(format.dictionary(), out);
    }

    /**
     * Returns the merged row, or null if the merge needs Cassandra's rules.
     *
     * @param clustering the stored row's clustering, whose bytes may differ from those of the update's equal clustering
     */
    @Nullable
    Output merge(Clustering<?> clustering, Row update) {
        for (int i = 0; i < format.clusteringSize; i++) {
            stored.nextClusteringValue();
        }
        if (!stored.readHeader().isLive() || !update.deletion().isLive()) {
            return null;
        }
        LivenessInfo marker = storedMarker();
        LivenessInfo newMarker = update.primaryKeyLivenessInfo();
        encoder.writeHead(clustering, marker.supersedes(newMarker) ? marker : newMarker, Row.Deletion.LIVE);
        int countPosition = out.size();
        out.writeByte(0);
        hasStoredCell = stored.nextCell();
        update.apply(RowMerger::mergeCell, this);
        copyStoredCellsBefore(Integer.MAX_VALUE);
        out.setByte(countPosition, columnCount);
        return hasTie ? null : out;
    }

    private LivenessInfo storedMarker() {
        CellStamp stamp = stored.stamp;
        return stored.hasMarker()
                ? LivenessInfo.withExpirationTime(stamp.timestamp(), stamp.ttl(), stamp.deletionTime())
                : LivenessInfo.EMPTY;
    }

    private void mergeCell(ColumnData data) {
        Cell<?> cell = (Cell<?>) data;
        updateColumnId = format.dictionary().requireIdOf(cell.column(), updateColumnId + 1);
        copyStoredCellsBefore(format.columns[updateColumnId].rank);
        if (hasStoredCell && stored.columnId() == updateColumnId) {
            hasTie |= stored.stamp.timestamp() == cell.timestamp();
            if (stored.stamp.timestamp() >= cell.timestamp()) {
                // The stored cell stays current, so it is copied before the next column.
                return;
            }
            hasStoredCell = stored.nextCell();
        }
        encoder.writeSimple(updateColumnId, cell);
        columnCount++;
    }

    private void copyStoredCellsBefore(int rank) {
        while (hasStoredCell && format.columns[stored.columnId()].rank < rank) {
            encoder.copySimple(stored, bytes);
            columnCount++;
            hasStoredCell = stored.nextCell();
        }
    }
}
