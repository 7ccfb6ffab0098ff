package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.DELETION_IS_SHADOWABLE;
import static io.cassandrapmem.storage.format.RowLayout.EXPLICIT_LENGTHS;
import static io.cassandrapmem.storage.format.RowLayout.EXTRA_ITEMS_MASK;
import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;
import static io.cassandrapmem.storage.format.RowLayout.NEW_EXPIRY;
import static io.cassandrapmem.storage.format.RowLayout.NEW_ID;
import static io.cassandrapmem.storage.format.RowLayout.NEW_TIMESTAMP;
import static io.cassandrapmem.storage.format.RowLayout.STATIC;
import static io.cassandrapmem.storage.format.StoredColumn.VARIABLE_WIDTH;

import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;

/** Writes one row in the {@link RowLayout}, in a single pass. Each row needs a new encoder. Not thread-safe. */
final class RowEncoder {
    private static final int NO_STREAK = -1;

    private final ColumnDictionary dictionary;
    private final Output out;
    private final CellStamp stamp = new CellStamp();

    /** The id of the column being written. */
    private int id = -1;

    /** The tag of the open streak, including its count of items so far. */
    private int streakTag;

    /** Where the open streak's tag is in the output, or {@link #NO_STREAK} if the next item must start a new streak. */
    private int streakTagPosition = NO_STREAK;

    RowEncoder(ColumnDictionary dictionary, Output out) {
        this.dictionary = dictionary;
        this.out = out;
    }

    void write(Row row) {
        writeHead(row.clustering(), row.primaryKeyLivenessInfo(), row.deletion());
        out.writeUnsignedVInt(row.columnCount());
        row.apply(RowEncoder::writeColumn, this);
    }

    /** Writes everything that comes before the number of columns. */
    void writeHead(Clustering<?> clustering, LivenessInfo liveness, Row.Deletion deletion) {
        assert id == -1 : "the encoder has already been used";
        int flags = flags(clustering, liveness, deletion);
        out.writeByte(flags);
        if ((flags & STATIC) == 0) {
            ClusteringValues.write(clustering, out);
        }
        if ((flags & HAS_LIVENESS) != 0) {
            out.writeLong(liveness.timestamp());
            stamp.startAt(liveness.timestamp());
        }
        if ((flags & LIVENESS_EXPIRES) != 0) {
            stamp.writeExpiry(liveness.ttl(), liveness.localExpirationTime(), out);
        }
        if ((flags & HAS_DELETION) != 0) {
            out.writeDeletionTime(deletion.time(), stamp.timestamp());
        }
    }

    private static int flags(Clustering<?> clustering, LivenessInfo liveness, Row.Deletion deletion) {
        int flags = clustering.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING ? STATIC : 0;
        if (!liveness.isEmpty()) {
            flags |= HAS_LIVENESS | (liveness.isExpiring() ? LIVENESS_EXPIRES : 0);
        }
        if (!deletion.isLive()) {
            flags |= HAS_DELETION | (deletion.isShadowable() ? DELETION_IS_SHADOWABLE : 0);
        }
        return flags;
    }

    private void writeColumn(ColumnData data) {
        int columnId = dictionary.requireIdOf(data.column(), id + 1);
        if (data.column().isSimple()) {
            writeSimple(columnId, (Cell<?>) data);
        } else {
            writeComplex((ComplexColumnData) data, moveTo(columnId));
        }
    }

    <V> void writeSimple(int columnId, Cell<V> cell) {
        V value = cell.value();
        int lengthBytes = cell.accessor().size(value);
        beginSimple(columnId, cell.timestamp(), cell.ttl(), cell.localDeletionTime(), lengthBytes);
        out.writeValue(value, cell.accessor());
    }

    /** Writes the cell at which a cursor stands in the array {@code row}. */
    void copySimple(RowCursor cursor, byte[] row) {
        CellStamp copied = cursor.stamp;
        beginSimple(cursor.columnId(), copied.timestamp(), copied.ttl(), copied.deletionTime(), cursor.valueLength());
        out.writeMostlyShort(row, cursor.valueOffset(), cursor.valueLength());
    }

    /** Writes everything of a simple column's cell that comes before the bytes of the value. */
    private void beginSimple(int columnId, long timestamp, int ttl, long deletionTime, int valueBytes) {
        int widthBytes = dictionary.entry(columnId).widthBytes();
        boolean hasOtherWidth = widthBytes != VARIABLE_WIDTH && valueBytes != widthBytes;
        beginCell(timestamp, ttl, deletionTime, moveTo(columnId) | (hasOtherWidth ? EXPLICIT_LENGTHS : 0));
        if (widthBytes == VARIABLE_WIDTH || hasOtherWidth) {
            out.writeUnsignedVInt(valueBytes);
        }
    }

    /** Makes a column the one being written, and returns the tag bits that the change needs. */
    private int moveTo(int columnId) {
        int idChange = columnId == id + 1 ? 0 : NEW_ID;
        id = columnId;
        return idChange;
    }

    private void writeComplex(ComplexColumnData data, int idChange) {
        beginItem(idChange);
        streakTagPosition = NO_STREAK;
        out.writeDeletionTime(data.complexDeletion(), stamp.timestamp());
        out.writeUnsignedVInt(data.cellsCount());
        for (Cell<?> cell : data) {
            writeElement(cell);
        }
        streakTagPosition = NO_STREAK;
    }

    private <V> void writeElement(Cell<V> cell) {
        beginCell(cell.timestamp(), cell.ttl(), cell.localDeletionTime(), 0);
        out.writeValueWithLength(cell.path().get(0), ByteBufferAccessor.instance);
        out.writeValueWithLength(cell.value(), cell.accessor());
    }

    private void beginCell(long timestamp, int ttl, long deletionTime, int tag) {
        boolean isNewTimestamp = timestamp != stamp.timestamp();
        boolean isNewExpiry = ttl != stamp.ttl() || deletionTime != stamp.deletionTime();

        beginItem(tag | (isNewTimestamp ? NEW_TIMESTAMP : 0) | (isNewExpiry ? NEW_EXPIRY : 0));
        if (isNewTimestamp) {
            stamp.writeTimestamp(timestamp, out);
        }
        if (isNewExpiry) {
            stamp.writeExpiry(ttl, deletionTime, out);
        }
    }

    /**
     * Adds an item to the open streak, or starts a new streak. The item joins the open streak if that streak is not
     * full, agrees with the item on {@code EXPLICIT_LENGTHS}, and the item needs no new id, timestamp or expiry.
     *
     * @param tag the tag bits that the item needs
     */
    private void beginItem(int tag) {
        boolean joinsStreak = streakTagPosition != NO_STREAK
                && tag == (streakTag & EXPLICIT_LENGTHS)
                && (streakTag & EXTRA_ITEMS_MASK) != EXTRA_ITEMS_MASK;
        if (joinsStreak) {
            out.setByte(streakTagPosition, ++streakTag);
            return;
        }
        streakTag = tag;
        streakTagPosition = out.size();
        out.writeByte(tag);
        if ((tag & NEW_ID) != 0) {
            out.writeUnsignedVInt(id);
        }
    }
}
