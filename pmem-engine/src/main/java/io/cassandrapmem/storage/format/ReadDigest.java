package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.Columns;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;

/**
 * Computes, from stored bytes, the digest that a stock replica returns for a read of at least one slice, in forward
 * order. The digest is the MD5 of what is left after {@code BTreeRow.filter} and {@code BTreeRow.purge}, in this form:
 *
 * <pre>
 * partition = key deletion-timestamp:8 fetched-column-name* FALSE empty-static-row row*
 * row       = ROW clustering-value* CLUSTERING deletion-timestamp:8 is-shadowable timestamp:8 [expiry:4 ttl:4] cell*
 * cell      = value timestamp:8 ttl:4 FALSE
 * </pre>
 *
 * <p>A row of which nothing is left is omitted. If no row and no deletion is left, the digest is that of no bytes.
 *
 * <p>Not thread-safe: an instance serves one read on one thread. The instances of a thread share a buffer, so the thread
 * must take a digest's {@link #value} before it begins another digest.
 */
@SuppressWarnings("EnumOrdinal") // Cassandra hashes the ordinals of its kinds.
public final class ReadDigest implements RowSink {
    private static final int ROW = Unfiltered.Kind.ROW.ordinal();
    private static final int CLUSTERING = ClusteringPrefix.Kind.CLUSTERING.ordinal();
    private static final int STATIC_CLUSTERING = ClusteringPrefix.Kind.STATIC_CLUSTERING.ordinal();

    // Cassandra's Digest.updateWithBoolean writes 0 for true.
    private static final int TRUE = 0;
    private static final int FALSE = 1;

    private static final long NOT_DELETED = DeletionTime.LIVE.markedForDeleteAt();
    private static final ThreadLocal<Workspace> WORKSPACE = ThreadLocal.withInitial(Workspace::new);

    private final RowFormat format;
    private final RowCursor row;
    private final ByteBuffer key;
    private final Columns fetched;
    private final long nowSecond;
    private final long gcBeforeSecond;
    private final Workspace workspace = WORKSPACE.get();
    private final Output out = workspace.out;

    /** For each column id, whether the read fetches the column. */
    private final boolean[] isFetched;
    /** For each column id, whether the client wants the column's value. Other cells only keep their row alive. */
    private final boolean[] isQueried;

    private DeletionTime partitionDeletion = DeletionTime.LIVE;
    private boolean hasContent;
    private int count;
    private int tombstones;

    /** @param gcBeforeSecond a tombstone from before this second is left out */
    public ReadDigest(RowFormat format, ByteBuffer key, ColumnFilter columns, long nowSecond, long gcBeforeSecond) {
        assert format.isFlat();
        this.format = format;
        this.row = new RowCursor(format);
        this.key = key;
        this.fetched = columns.fetchedColumns().regulars;
        this.nowSecond = nowSecond;
        this.gcBeforeSecond = gcBeforeSecond;
        this.isFetched = idsOf(fetched);
        this.isQueried = columns.allFetchedColumnsAreQueried() ? isFetched : idsOf(columns.queriedColumns().regulars);
    }

    private boolean[] idsOf(Columns columns) {
        boolean[] isIncluded = new boolean[format.columns.length];
        for (int id = 0; id < isIncluded.length; id++) {
            isIncluded[id] = columns.contains(format.columns[id].metadata);
        }
        return isIncluded;
    }

    @Override
    public void begin(DeletionTime deletion) {
        workspace.user = this;
        out.truncate(0);
        partitionDeletion = deletion;
        hasContent = isKept(deletion);
        out.writeValue(key, ByteBufferAccessor.instance);
        out.writeLong(hasContent ? deletion.markedForDeleteAt() : NOT_DELETED);
        fetched.apply(column -> out.writeValue(column.name.bytes, ByteBufferAccessor.instance));
        out.writeByte(FALSE);

        out.writeByte(ROW);
        out.writeByte(STATIC_CLUSTERING);
        out.writeLong(NOT_DELETED);
        out.writeByte(FALSE);
        out.writeLong(LivenessInfo.NO_TIMESTAMP);
    }

    @Override
    public void add(byte[] bytes, int offset, int length) {
        row.beginRow(bytes, offset, length);
        CellStamp stamp = row.stamp;
        int start = out.size();
        writeClustering(bytes);

        DeletionTime deletion = row.readHeader();
        boolean hasDeletion = isKept(deletion) && deletion.supersedes(partitionDeletion);
        out.writeLong(hasDeletion ? deletion.markedForDeleteAt() : NOT_DELETED);
        out.writeByte(hasDeletion && row.isDeletionShadowable() ? TRUE : FALSE);

        boolean isMarked = row.hasMarker() && !partitionDeletion.deletes(stamp.timestamp());
        boolean isLive = isMarked && stamp.isLiveAt(nowSecond) && stamp.ttl() != LivenessInfo.EXPIRED_LIVENESS_TTL;
        boolean hasMarker = isLive || (isMarked && stamp.deletionTime() >= gcBeforeSecond);
        out.writeLong(hasMarker ? stamp.timestamp() : LivenessInfo.NO_TIMESTAMP);
        if (hasMarker && row.markerExpires()) {
            out.writeInt(Cell.deletionTimeLongToUnsignedInteger(stamp.deletionTime()));
            out.writeInt(stamp.ttl());
        }

        int cellsStart = out.size();
        int tombstonesBefore = tombstones;
        isLive |= writeCells(bytes, isMarked ? stamp.timestamp() : LivenessInfo.NO_TIMESTAMP);
        if (!hasDeletion && !hasMarker && out.size() == cellsStart) {
            out.truncate(start);
            return;
        }
        hasContent = true;
        if (isLive) {
            count++;
        } else if (tombstones == tombstonesBefore) {
            tombstones++;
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

    /** Returns the digest of what has been added. May be called once. */
    public ByteBuffer value() {
        assert equals(workspace.user) : "the thread has begun another digest since this one";
        workspace.user = null;
        if (hasContent) {
            workspace.md5.update(out.asBuffer());
        }
        return ByteBuffer.wrap(workspace.md5.digest());
    }

    private boolean isKept(DeletionTime deletion) {
        return !deletion.isLive() && deletion.localDeletionTime() >= gcBeforeSecond;
    }

    private void writeClustering(byte[] bytes) {
        out.writeByte(ROW);
        for (int i = 0; i < format.clusteringSize; i++) {
            row.nextClusteringValue();
            if (row.valueLength() != RowCursor.NULL) {
                out.writeMostlyShort(bytes, row.valueOffset(), row.valueLength());
            }
        }
        out.writeByte(CLUSTERING);
    }

    /**
     * Writes the cells that the read keeps, and counts the tombstones among them. Returns whether any of them is live.
     *
     * @param rowTimestamp a cell that is not queried is left out if it is older than this
     */
    private boolean writeCells(byte[] bytes, long rowTimestamp) {
        CellStamp stamp = row.stamp;
        boolean hasLiveCell = false;
        while (row.nextCell()) {
            int id = row.columnId();
            long timestamp = stamp.timestamp();
            if (!isFetched[id]
                    || partitionDeletion.deletes(timestamp)
                    || format.columns[id].isDroppedAt(timestamp)
                    || (!isQueried[id] && timestamp < rowTimestamp)) {
                continue;
            }
            if (stamp.isLiveAt(nowSecond)) {
                out.writeMostlyShort(bytes, row.valueOffset(), isQueried[id] ? row.valueLength() : 0);
                endCell(timestamp, stamp.ttl());
                hasLiveCell = true;
            } else if (stamp.deletionTime() - stamp.ttl() >= gcBeforeSecond) {
                // An expired cell counts as a tombstone that was made when the cell was written.
                endCell(timestamp, Cell.NO_TTL);
                tombstones++;
            }
        }
        return hasLiveCell;
    }

    private void endCell(long timestamp, int ttl) {
        out.writeLong(timestamp);
        out.writeInt(ttl);
        out.writeByte(FALSE);
    }

    /** What a thread reuses for all of its digests. */
    private static final class Workspace {
        final MessageDigest md5 = FBUtilities.newMessageDigest("MD5");
        final Output out = new Output();

        @Nullable
        ReadDigest user;
    }
}
