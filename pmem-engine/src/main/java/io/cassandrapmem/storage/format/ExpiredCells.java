package io.cassandrapmem.storage.format;

import java.util.function.UnaryOperator;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Cells;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.jspecify.annotations.Nullable;

/**
 * Frees the values of expired cells without changing which cell wins a timestamp tie.
 *
 * <p>Cassandra's compaction replaces an expired cell with a tombstone. The tombstone wins a tie against any cell that
 * has a value, although the expired cell would have lost to a cell that expires later. The engine's purge makes the
 * same replacement within seconds of the expiry, far sooner than a compaction would. To keep ties unchanged, the purge
 * stores the cell's TTL as the value of the tombstone, and a later write with the same timestamp is compared with the
 * expiring cell, rebuilt from that TTL.
 *
 * <p>A read gets the tombstone without the TTL. That is exactly the tombstone into which a stock replica turns the
 * expired cell for a response, a digest or a Merkle tree.
 */
public final class ExpiredCells {
    private static final int TTL_BYTES = Integer.BYTES;

    private ExpiredCells() {}

    /** Replaces each expired cell with a tombstone that holds its TTL. Returns the same row if no cell has expired. */
    public static Row withoutValues(Row row, long nowSecond) {
        if (!row.hasDeletion(nowSecond)) {
            return row;
        }
        return transformCells(row, cell -> withoutValue(cell, nowSecond));
    }

    /** The transformation must not return null. */
    private static Row transformCells(Row row, UnaryOperator<Cell<?>> transformation) {
        return row.transformAndFilter(data -> data instanceof ComplexColumnData
                ? ((ComplexColumnData) data).transformAndFilter(transformation::apply)
                : transformation.apply((Cell<?>) data));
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

    /** Returns the row as a read must see it: without the TTLs in the tombstones that stand for expired cells. */
    public static Row withoutTtls(Row row) {
        return row.hasDeletion(Long.MIN_VALUE) ? transformCells(row, ExpiredCells::withoutTtl) : row;
    }

    private static Cell<?> withoutTtl(Cell<?> cell) {
        return cell.isTombstone() && holdsTtl(cell.valueSize())
                ? BufferCell.tombstone(cell.column(), cell.timestamp(), cell.localDeletionTime(), cell.path())
                : cell;
    }

    /** As Cassandra's {@code Rows.merge}, for a stored row in which tombstones may stand for expired cells. */
    public static Row merge(Row stored, Row update) {
        Row kept = withoutLosersTo(stored, update);
        return kept == null || kept.isEmpty() ? update : Rows.merge(kept, update);
    }

    /**
     * Removes each tombstone that stands for an expired cell, if that cell would lose a timestamp tie to the update's
     * cell.
     *
     * @return the rest of the stored row, or null if nothing is left
     */
    private static @Nullable Row withoutLosersTo(Row stored, Row update) {
        // No cell has expired at Long.MIN_VALUE, so this is true only for a row that has no tombstone or deletion.
        if (!stored.hasDeletion(Long.MIN_VALUE)) {
            return stored;
        }
        return stored.transformAndFilter(data -> data instanceof ComplexColumnData
                ? ((ComplexColumnData) data).transformAndFilter(cell -> losesTie(cell, update) ? null : cell)
                : losesTie((Cell<?>) data, update) ? null : data);
    }

    @SuppressWarnings("ReferenceEquality") // Cassandra returns one of the two cells that it is given.
    private static boolean losesTie(Cell<?> stored, Row update) {
        if (!stored.isTombstone() || !holdsTtl(stored.valueSize())) {
            return false;
        }
        Cell<?> incoming = stored.path() == null
                ? update.getCell(stored.column())
                : update.getCell(stored.column(), stored.path());
        if (incoming == null || incoming.timestamp() != stored.timestamp()) {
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
        return Cells.reconcile(expired, incoming) == incoming;
    }

    /**
     * Returns whether a tombstone with a value of this length holds a TTL. Cassandra's own tombstones have no value.
     */
    static boolean holdsTtl(int valueBytes) {
        return valueBytes == TTL_BYTES;
    }
}
