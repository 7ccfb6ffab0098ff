package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;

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
    private static final int NULL = -1;

    private final Projection projection;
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
        this.keyParts = new byte[keyParts.length][];
        Arrays.setAll(this.keyParts, part -> ByteBufferUtil.getArray(keyParts[part]));
        this.nowSecond = nowSecond;
        this.gcBeforeSecond = nowSecond - projection.format.metadata().params.gcGraceSeconds;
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
        if (gather(new Input(bytes, offset, length))) {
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
    private boolean gather(Input in) {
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

    /** Fills the slots of the live cells and counts the tombstones. Returns whether any cell is live. */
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
                // The grace period of an expired cell starts at its write, which is its expiry minus its TTL.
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
