package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.DELETION_IS_SHADOWABLE;
import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;

import org.apache.cassandra.db.DeletionTime;

/**
 * Walks one stored row of a {@linkplain RowFormat#isFlat flat} format, and locates the row's values without copying them
 * or creating Cassandra's row and cell objects. The caller follows the {@link RowLayout}: first
 * {@link #nextClusteringValue} once for each clustering column, then {@link #readHeader}, and then {@link #nextCell}
 * until that method returns false.
 *
 * <p>Each row needs a new cursor. Not thread-safe.
 */
final class RowCursor {
    /** The {@link #valueLength} of a clustering value that is null. */
    static final int NULL = -1;

    /** Describes the row's marker after {@link #readHeader}, and the current cell after {@link #nextCell}. */
    final CellStamp stamp = new CellStamp();

    private final BoundColumn[] columns;
    private final Input in;
    private final CellRuns runs;
    private final int flags;

    private int cellsLeft;
    private int columnId;
    private int valueOffset;
    private int valueLength;

    RowCursor(RowFormat format, byte[] bytes, int offset, int length) {
        this.columns = format.columns;
        this.in = new Input(bytes, offset, length);
        this.runs = new CellRuns(in, stamp);
        this.flags = in.readByte();
        if (in.readLength() != format.clusteringSize) {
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
            runs.expectEndOfRun();
            in.expectEnd();
            return false;
        }
        cellsLeft--;
        columnId = runs.beginColumn(columns.length);
        skipValue(runs.readLength(columns[columnId]));
        return true;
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

    /** Returns where the current clustering value or the current cell's value starts in the row's array. */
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
