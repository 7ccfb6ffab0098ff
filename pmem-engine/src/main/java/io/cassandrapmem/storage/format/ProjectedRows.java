package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Collects the live rows of one partition in the form that the native protocol sends. For each row and each selected
 * column, that is a four-byte length followed by the value, or a length of -1 for null.
 *
 * <p>Not thread-safe: an instance serves one read on one thread.
 */
public final class ProjectedRows implements RowSink {
    private static final int NULL = RowCursor.NULL;

    private final Projection projection;
    private final RowFormat format;
    private final byte[][] keyParts;
    private final long nowSecond;
    private final long gcBeforeSecond;
    private final Output out;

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
        this.keyParts = new byte[keyParts.length][];
        Arrays.setAll(this.keyParts, part -> ByteBufferUtil.getArray(keyParts[part]));
        this.nowSecond = nowSecond;
        this.gcBeforeSecond = nowSecond - format.metadata().params.gcGraceSeconds;
        this.out = new Output(expectedBytes);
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
        if (gather(new RowCursor(format, bytes, offset, length))) {
            write(bytes);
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

    public ByteBuffer bytes() {
        return out.asBuffer();
    }

    /** Fills the slots, and returns whether the row is live. */
    private boolean gather(RowCursor row) {
        for (int slot = 0; slot < format.clusteringSize; slot++) {
            row.nextClusteringValue();
            fill(slot, row);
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
        isLive |= gatherCells(row, deletedUpTo);
        if (isTombstone && !isLive && tombstones == tombstonesBefore) {
            tombstones++;
        }
        return isLive;
    }

    /** Fills the slots of the live cells and counts the tombstones. Returns whether any cell is live. */
    private boolean gatherCells(RowCursor row, long deletedUpTo) {
        CellStamp stamp = row.stamp;
        boolean hasLiveCell = false;
        while (row.nextCell()) {
            BoundColumn column = format.columns[row.columnId()];
            if (stamp.timestamp() <= deletedUpTo || !column.isInSchema || column.isDroppedAt(stamp.timestamp())) {
                continue;
            }
            if (stamp.isLiveAt(nowSecond)) {
                fill(format.clusteringSize + row.columnId(), row);
                hasLiveCell = true;
            } else if (stamp.deletionTime() - stamp.ttl() >= gcBeforeSecond) {
                // The grace period of an expired cell starts at its write, which is its expiry minus its TTL.
                tombstones++;
            }
        }
        return hasLiveCell;
    }

    private void fill(int slot, RowCursor row) {
        offsets[slot] = row.valueOffset();
        lengths[slot] = row.valueLength();
    }

    private void write(byte[] bytes) {
        for (int source : projection.sources) {
            if (source < 0) {
                out.writeWithIntLength(keyParts[~source], 0, keyParts[~source].length);
            } else {
                out.writeWithIntLength(bytes, offsets[source], lengths[source]);
            }
        }
    }
}
