package io.cassandrapmem.storage.format;

import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Cells;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.jspecify.annotations.Nullable;

/**
 * Frees the values of expired cells without changing which cell wins a timestamp tie.
 *
 * <p>Cassandra turns an expired cell into a tombstone, which wins every tie, though the cell would have lost to one that expires
 * later. A heap does that within seconds, and not at some later compaction. So it stores the cell's TTL as the value of the
 * tombstone, and a merge ranks that tombstone as the cell that it was. A read gets the tombstone without its value: the same one
 * that a stock replica makes of the expired cell for a response, a digest or a Merkle tree.
 */
public final class ExpiredCells {
    private static final int TTL_BYTES = Integer.BYTES;

    private ExpiredCells() {}

    /** Replaces each expired cell by its tombstone. Returns the row itself if it has none. */
    public static Row withoutValues(Row row, long nowSecond) {
        if (!row.hasDeletion(nowSecond)) {
            return row;
        }
        return row.transformAndFilter(data -> data instanceof ComplexColumnData
                ? ((ComplexColumnData) data).transformAndFilter(cell -> withoutValue(cell, nowSecond))
                : withoutValue((Cell<?>) data, nowSecond));
    }

    private static Cell<?> withoutValue(Cell<?> cell, long nowSecond) {
        long writtenSecond = cell.localDeletionTime() - cell.ttl();
        if (cell.ttl() <= Cell.NO_TTL || cell.isLive(nowSecond) || writtenSecond < 0) {
            return cell;
        }
        return new BufferCell(
                cell.column(),
                cell.timestamp(),
                Cell.NO_TTL,
                writtenSecond,
                ByteBufferUtil.bytes(cell.ttl()),
                cell.path());
    }

    /** A stored row without those expired cells that lose a tie to the cells of an update. Null if nothing is left of it. */
    public static @Nullable Row withoutLosersTo(Row stored, Row update) {
        // Before any time, only a row with a tombstone has a deletion.
        if (!stored.hasDeletion(Long.MIN_VALUE)) {
            return stored;
        }
        return stored.transformAndFilter(data -> data instanceof ComplexColumnData
                ? ((ComplexColumnData) data).transformAndFilter(cell -> loses(cell, update) ? null : cell)
                : loses((Cell<?>) data, update) ? null : data);
    }

    @SuppressWarnings("ReferenceEquality") // Cassandra returns one of the two cells that it is given.
    private static boolean loses(Cell<?> stored, Row update) {
        if (!stored.isTombstone() || !holdsTtl(stored.valueSize())) {
            return false;
        }
        Cell<?> rival = stored.path() == null
                ? update.getCell(stored.column())
                : update.getCell(stored.column(), stored.path());
        if (rival == null || rival.timestamp() != stored.timestamp()) {
            return false;
        }
        int ttl = ByteBufferUtil.toInt(stored.buffer());
        long expirySecond = stored.localDeletionTime() + ttl;
        if (ttl <= Cell.NO_TTL || expirySecond >= Cell.INVALID_DELETION_TIME) {
            throw new FormatException("An expired cell has a TTL of " + ttl + " seconds.");
        }
        Cell<?> expired = new BufferCell(
                stored.column(),
                stored.timestamp(),
                ttl,
                expirySecond,
                ByteBufferUtil.EMPTY_BYTE_BUFFER,
                stored.path());
        return Cells.reconcile(expired, rival) == rival;
    }

    /** Whether a tombstone's value of this length is a TTL. Cassandra's own tombstones have no value. */
    static boolean holdsTtl(int valueBytes) {
        return valueBytes == TTL_BYTES;
    }
}
