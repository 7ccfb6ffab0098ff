package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.DELETION_IS_SHADOWABLE;
import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;

import org.apache.cassandra.db.DeletionTime;

/**
 * Walks stored rows of a {@linkplain RowFormat#isFlat flat} format, and locates a row's values without copying them or
 * creating Cassandra's row and cell objects. The caller follows the {@link RowLayout}: first {@link #beginRow}, then
 * {@link #nextClusteringValue} once for each clustering column, then {@link #readHeader}, and then {@link #nextCell} or
 * {@link #nextStreak} until the row has no more cells.
 *
 * <p>Not thread-safe.
 */
final class RowCursor {
    /** The {@link #valueLength} of a clustering value that is null. */
    static final int NULL = -1;

    private static final byte[] NO_ROW = {};

    /** Describes the row's marker after {@link #readHeader}, and the current cell after {@link #nextCell}. */
    final CellStamp stamp = new CellStamp();

    private final BoundColumn[] columns;
    private final int clusteringSize;
    private final Input in = new Input(NO_ROW, 0, 0);
    private final CellStreaks streaks = new CellStreaks(in, stamp);

    private int flags;
    private int cellsLeft;
    private int columnId;
    private int valueOffset;
    private int valueLength;

    RowCursor(RowFormat format) {
        this.columns = format.columns;
        this.clusteringSize = format.clusteringSize;
    }

    void beginRow(byte[] bytes, int offset, int length) {
        in.moveTo(bytes, offset, length);
        streaks.reset();
        flags = in.readByte();
        if (in.readLength() != clusteringSize) {
            throw in.malformed("the row's clustering is not the table's");
        }
    }

    void nextClusteringValue() {
        long code = in.readUnsignedVInt();
        if (code == 0) {
            valueLength = NULL;
        } else {
            skipValue(in.checkedLength(code - 1));
        }
    }

    /** Reads the row's marker into {@link #stamp}, and returns the row's deletion. */
    DeletionTime readHeader() {
        if (hasMarker()) {
            stamp.startAt(in.readLong());
        }
        if (markerExpires()) {
            stamp.readExpiry(in);
        }
        DeletionTime deletion =
                (flags & HAS_DELETION) != 0 ? in.readDeletionTime(stamp.timestamp()) : DeletionTime.LIVE;
        cellsLeft = in.readLength();
        return deletion;
    }

    /** Moves to the next cell. Returns false if the row has no more cells. */
    boolean nextCell() {
        if (cellsLeft == 0) {
            streaks.expectEndOfStreak();
            in.expectEnd();
            return false;
        }
        cellsLeft--;
        columnId = streaks.beginColumn(columns.length);
        skipValue(streaks.readLength(columns[columnId]));
        return true;
    }

    /**
     * Moves to the last cell of the next streak. The cells of a streak share the {@link #stamp}, and their columns have
     * consecutive ids. Stores the place of each cell's value at the index {@code base} plus the column's id.
     *
     * @return the number of cells in the streak; 0 if the row has no more cells
     */
    int nextStreak(int base, int[] offsets, int[] lengths) {
        if (!nextCell()) {
            return 0;
        }
        offsets[base + columnId] = valueOffset;
        lengths[base + columnId] = valueLength;
        int further = streaks.beginRestOfStreak(columns.length);
        if (further > cellsLeft) {
            throw in.malformed("a streak has more items than the row has columns");
        }
        for (int id = columnId + 1; id <= columnId + further; id++) {
            int length = streaks.readLength(columns[id]);
            offsets[base + id] = in.position();
            lengths[base + id] = length;
            in.skip(length);
        }
        cellsLeft -= further;
        columnId += further;
        return 1 + further;
    }

    /** Returns whether the row has the timestamp that an INSERT gives it, which Cassandra calls liveness info. */
    boolean hasMarker() {
        return (flags & HAS_LIVENESS) != 0;
    }

    boolean markerExpires() {
        return (flags & LIVENESS_EXPIRES) != 0;
    }

    boolean isDeletionShadowable() {
        return (flags & DELETION_IS_SHADOWABLE) != 0;
    }

    /** Returns the dictionary's id for the column of the current cell. */
    int columnId() {
        return columnId;
    }

    /** After {@link #nextClusteringValue} or {@link #nextCell}, returns where the value starts in the row's array. */
    int valueOffset() {
        return valueOffset;
    }

    int valueLength() {
        return valueLength;
    }

    private void skipValue(int length) {
        valueOffset = in.position();
        valueLength = length;
        in.skip(length);
    }
}
