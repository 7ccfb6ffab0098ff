package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.cassandra.db.DeletionTime;

/**
 * Collects the selected columns of one partition's live rows in a {@link ResponseBuffer}.
 *
 * <p>Not thread-safe: an instance serves one read on one thread.
 */
public final class ProjectedRows implements RowSink {
    private static final int NULL = RowCursor.NULL;

    private final Projection projection;
    private final RowFormat format;
    private final long nowSecond;
    private final long gcBeforeSecond;
    private final RowCursor row;
    private final ResponseBuffer out;

    /** For each {@link Projection} slot, where the value starts in the array of the row that is being added. */
    private final int[] offsets;

    /** For each slot, the length of the value, or {@link #NULL} if the row has no live value there. */
    private final int[] lengths;

    private long partitionDeletedUpTo = Long.MIN_VALUE;
    private int count;
    private int tombstones;

    /**
     * @param keyParts the value of each partition key column
     * @param expectedBytes the initial capacity of the output
     */
    public ProjectedRows(Projection projection, ByteBuffer[] keyParts, long nowSecond, int expectedBytes) {
        this.projection = projection;
        this.format = projection.format;
        this.nowSecond = nowSecond;
        this.gcBeforeSecond = nowSecond - format.metadata().params.gcGraceSeconds;
        this.row = new RowCursor(format);
        this.out = new ResponseBuffer(projection.sources, keyParts, expectedBytes);
        this.offsets = new int[projection.slots()];
        this.lengths = new int[projection.slots()];
    }

    @Override
    public void begin(DeletionTime partitionDeletion) {
        partitionDeletedUpTo = partitionDeletion.markedForDeleteAt();
    }

    @Override
    public void add(byte[] bytes, int offset, int length) {
        Arrays.fill(lengths, NULL);
        row.beginRow(bytes, offset, length);
        if (gather()) {
            out.addRow(bytes, offsets, lengths);
            count++;
        }
    }

    @Override
    public int count() {
        return count;
    }

    @Override
    public int tombstones() {
        return tombstones;
    }

    /** Returns the encoded rows, after {@code headBytes} for the caller to fill with the head of the response. */
    public ByteBuffer afterHead(int headBytes) {
        return out.afterHead(headBytes);
    }

    /** Fills the slots, and returns whether the row is live. */
    private boolean gather() {
        for (int slot = 0; slot < format.clusteringSize; slot++) {
            row.nextClusteringValue();
            offsets[slot] = row.valueOffset();
            lengths[slot] = row.valueLength();
        }
        DeletionTime deletion = row.readHeader();
        CellStamp stamp = row.stamp;
        long deletedUpTo = Math.max(partitionDeletedUpTo, deletion.markedForDeleteAt());
        boolean hasMarker = row.hasMarker() && stamp.timestamp() > deletedUpTo;
        boolean isLive = hasMarker && stamp.isLiveAt(nowSecond);
        boolean isTombstone = (hasMarker && stamp.deletionTime() >= gcBeforeSecond)
                || (deletion.markedForDeleteAt() > partitionDeletedUpTo
                        && deletion.localDeletionTime() >= gcBeforeSecond);
        int tombstonesBefore = tombstones;
        isLive |= gatherCells(deletedUpTo);
        if (isTombstone && !isLive && tombstones == tombstonesBefore) {
            tombstones++;
        }
        return isLive;
    }

    /** Fills the slots of the live cells and counts the tombstones. Returns whether any cell is live. */
    private boolean gatherCells(long deletedUpTo) {
        CellStamp stamp = row.stamp;
        boolean hasLiveCell = false;
        for (int cells; (cells = row.nextStreak(format.clusteringSize, offsets, lengths)) > 0; ) {
            if (projection.keepsEveryColumn && stamp.timestamp() > deletedUpTo && stamp.isLiveAt(nowSecond)) {
                hasLiveCell = true;
                continue;
            }
            for (int id = row.columnId() - cells + 1; id <= row.columnId(); id++) {
                hasLiveCell |= keepIfLive(id, stamp, deletedUpTo);
            }
        }
        return hasLiveCell;
    }

    /** Returns whether a cell is live. Otherwise empties the cell's slot, and counts the cell if it is a tombstone. */
    private boolean keepIfLive(int columnId, CellStamp stamp, long deletedUpTo) {
        BoundColumn column = format.columns[columnId];
        boolean exists = stamp.timestamp() > deletedUpTo && column.isInSchema && !column.isDroppedAt(stamp.timestamp());
        if (exists && stamp.isLiveAt(nowSecond)) {
            return true;
        }
        // The grace period of an expired cell starts at its write, which is its expiry minus its TTL.
        if (exists && stamp.deletionTime() - stamp.ttl() >= gcBeforeSecond) {
            tombstones++;
        }
        lengths[format.clusteringSize + columnId] = NULL;
        return false;
    }
}
