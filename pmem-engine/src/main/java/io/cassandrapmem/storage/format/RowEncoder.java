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

import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;

/** Writes one row in the {@link RowLayout}, in a single pass. Each row needs a new encoder. Not thread-safe. */
final class RowEncoder {
    private static final int NO_RUN = -1;

    private final ColumnDictionary dictionary;
    private final Output out;
    private final CellStamp stamp = new CellStamp();

    /** The id of the column being written. */
    private int id = -1;

    /** The tag of the open run, including its count of items so far. */
    private int runTag;

    /** Where the open run's tag is in the output, or {@link #NO_RUN} if the next item must start a new run. */
    private int runTagPosition = NO_RUN;

    RowEncoder(ColumnDictionary dictionary, Output out) {
        this.dictionary = dictionary;
        this.out = out;
    }

    void write(Row row) {
        assert id == -1 : "the encoder has already been used";
        int flags = flags(row);
        out.writeByte(flags);
        if ((flags & STATIC) == 0) {
            ClusteringValues.write(row.clustering(), out);
        }
        LivenessInfo liveness = row.primaryKeyLivenessInfo();
        if ((flags & HAS_LIVENESS) != 0) {
            out.writeLong(liveness.timestamp());
            stamp.startAt(liveness.timestamp());
        }
        if ((flags & LIVENESS_EXPIRES) != 0) {
            stamp.writeExpiry(liveness.ttl(), liveness.localExpirationTime(), out);
        }
        if ((flags & HAS_DELETION) != 0) {
            out.writeDeletionTime(row.deletion().time(), stamp.timestamp());
        }
        out.writeUnsignedVInt(row.columnCount());
        row.apply(RowEncoder::writeColumn, this);
    }

    private static int flags(Row row) {
        int flags = row.clustering().kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING ? STATIC : 0;
        LivenessInfo liveness = row.primaryKeyLivenessInfo();
        if (!liveness.isEmpty()) {
            flags |= HAS_LIVENESS | (liveness.isExpiring() ? LIVENESS_EXPIRES : 0);
        }
        if (!row.deletion().isLive()) {
            flags |= HAS_DELETION | (row.deletion().isShadowable() ? DELETION_IS_SHADOWABLE : 0);
        }
        return flags;
    }

    private void writeColumn(ColumnData data) {
        ColumnMetadata column = data.column();
        int nextId = id + 1;
        id = dictionary.idOf(column, nextId);
        if (id == ColumnDictionary.ABSENT) {
            throw new IllegalArgumentException("The column dictionary of " + column.ksName + '.' + column.cfName
                    + " does not cover " + column + ". Extend it before encoding the row.");
        }
        int idChange = id == nextId ? 0 : NEW_ID;
        if (column.isSimple()) {
            writeSimple((Cell<?>) data, idChange);
        } else {
            writeComplex((ComplexColumnData) data, idChange);
        }
    }

    private <V> void writeSimple(Cell<V> cell, int idChange) {
        V value = cell.value();
        int widthBytes = dictionary.entry(id).widthBytes();
        boolean hasOtherWidth = widthBytes != VARIABLE_WIDTH && cell.accessor().size(value) != widthBytes;
        beginCell(cell, idChange | (hasOtherWidth ? EXPLICIT_LENGTHS : 0));
        if (widthBytes == VARIABLE_WIDTH || hasOtherWidth) {
            out.writeValueWithLength(value, cell.accessor());
        } else {
            out.writeValue(value, cell.accessor());
        }
    }

    private void writeComplex(ComplexColumnData data, int idChange) {
        beginItem(idChange);
        runTagPosition = NO_RUN;
        out.writeDeletionTime(data.complexDeletion(), stamp.timestamp());
        out.writeUnsignedVInt(data.cellsCount());
        for (Cell<?> cell : data) {
            writeElement(cell);
        }
        runTagPosition = NO_RUN;
    }

    private <V> void writeElement(Cell<V> cell) {
        beginCell(cell, 0);
        out.writeValueWithLength(cell.path().get(0), ByteBufferAccessor.instance);
        out.writeValueWithLength(cell.value(), cell.accessor());
    }

    private void beginCell(Cell<?> cell, int tag) {
        long timestamp = cell.timestamp();
        int ttl = cell.ttl();
        long deletionTime = cell.localDeletionTime();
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
     * Adds an item to the open run, or starts a new run. The item joins the open run if that run is not full, agrees
     * with the item on {@code EXPLICIT_LENGTHS}, and the item needs no new id, timestamp or expiry.
     *
     * @param tag the tag bits that the item needs
     */
    private void beginItem(int tag) {
        boolean joinsRun = runTagPosition != NO_RUN
                && tag == (runTag & EXPLICIT_LENGTHS)
                && (runTag & EXTRA_ITEMS_MASK) != EXTRA_ITEMS_MASK;
        if (joinsRun) {
            out.setByte(runTagPosition, ++runTag);
            return;
        }
        runTag = tag;
        runTagPosition = out.size();
        out.writeByte(tag);
        if ((tag & NEW_ID) != 0) {
            out.writeUnsignedVInt(id);
        }
    }
}
