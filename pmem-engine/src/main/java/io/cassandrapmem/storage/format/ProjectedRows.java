package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * The live rows of one partition as the native protocol sends them: for each row and selected column a length of four
 * bytes, or -1 for null, and the value. Not thread-safe.
 */
public final class ProjectedRows {
    private static final int NULL = -1;

    private final Projection projection;
    private final byte[][] keyParts;
    private final long nowSecond;
    private final long gcBeforeSecond;
    private final Output out;
    private final int[] offsets;
    private final int[] lengths;
    private int count;
    private int tombstones;

    public ProjectedRows(Projection projection, ByteBuffer[] keyParts, long nowSecond, int expectedBytes) {
        this.projection = projection;
        this.keyParts = new byte[keyParts.length][];
        Arrays.setAll(this.keyParts, part -> ByteBufferUtil.getArray(keyParts[part]));
        this.nowSecond = nowSecond;
        this.gcBeforeSecond = nowSecond - projection.format.metadata().params.gcGraceSeconds;
        this.out = new Output(expectedBytes);
        this.offsets = new int[projection.slots()];
        this.lengths = new int[projection.slots()];
    }

    /** Adds a stored row, unless nothing of it is live under a deletion of all up to that timestamp. */
    public void add(byte[] bytes, int offset, int length, long deletedUpTo) {
        Arrays.fill(lengths, NULL);
        if (gather(new Input(bytes, offset, length), deletedUpTo)) {
            write(bytes);
            count++;
        }
    }

    public int count() {
        return count;
    }

    /** How many dead cells and rows within {@code gc_grace_seconds} were passed. */
    public int tombstones() {
        return tombstones;
    }

    public ByteBuffer bytes() {
        return out.asBuffer();
    }

    /** Fills the slots, and returns whether the row is live. */
    private boolean gather(Input in, long partitionDeletedUpTo) {
        int flags = in.readByte();
        gatherClustering(in);
        CellStamp stamp = new CellStamp();
        if ((flags & HAS_LIVENESS) != 0) {
            stamp.startAt(in.readLong());
        }
        if ((flags & LIVENESS_EXPIRES) != 0) {
            stamp.readExpiry(in);
        }
        DeletionTime deletion =
                (flags & HAS_DELETION) != 0 ? in.readDeletionTime(stamp.timestamp()) : DeletionTime.LIVE;
        long deletedUpTo = Math.max(partitionDeletedUpTo, deletion.markedForDeleteAt());
        boolean hasMarker = (flags & HAS_LIVENESS) != 0 && stamp.timestamp() > deletedUpTo;
        boolean isLive = hasMarker && stamp.isLiveAt(nowSecond);
        boolean isTombstone = (hasMarker && stamp.deletionTime() >= gcBeforeSecond)
                || (deletion.markedForDeleteAt() > partitionDeletedUpTo
                        && deletion.localDeletionTime() >= gcBeforeSecond);
        int tombstonesBefore = tombstones;
        isLive |= gatherCells(in, stamp, deletedUpTo);
        if (isTombstone && !isLive && tombstones == tombstonesBefore) {
            tombstones++;
        }
        return isLive;
    }

    private void gatherClustering(Input in) {
        if (in.readLength() != projection.clusteringSize) {
            throw in.malformed("the row's clustering is not the table's");
        }
        for (int slot = 0; slot < projection.clusteringSize; slot++) {
            long code = in.readUnsignedVInt();
            if (code != 0) {
                fill(slot, in, in.checkedLength(code - 1));
            }
        }
    }

    private boolean gatherCells(Input in, CellStamp stamp, long deletedUpTo) {
        CellRuns runs = new CellRuns(in, stamp);
        boolean hasLiveCell = false;
        for (int left = in.readLength(); left > 0; left--) {
            int id = runs.beginColumn(projection.columns.length);
            BoundColumn column = projection.columns[id];
            int length = runs.readLength(column);
            if (stamp.timestamp() <= deletedUpTo || !column.isInSchema || column.isDroppedAt(stamp.timestamp())) {
                in.skip(length);
            } else if (stamp.isLiveAt(nowSecond)) {
                fill(projection.clusteringSize + id, in, length);
                hasLiveCell = true;
            } else {
                in.skip(length);
                // An expired cell dates from its write.
                tombstones += stamp.deletionTime() - stamp.ttl() >= gcBeforeSecond ? 1 : 0;
            }
        }
        runs.expectEndOfRun();
        in.expectEnd();
        return hasLiveCell;
    }

    private void fill(int slot, Input in, int length) {
        offsets[slot] = in.position();
        lengths[slot] = length;
        in.skip(length);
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
