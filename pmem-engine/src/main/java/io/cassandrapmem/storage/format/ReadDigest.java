package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.DELETION_IS_SHADOWABLE;
import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;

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
 * Computes, from stored bytes, the digest that a stock replica returns for a read of at least one slice, in forward order. The digest is the
 * MD5 of what is left after {@code BTreeRow.filter} and {@code BTreeRow.purge}, in this form:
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
        Input in = new Input(bytes, offset, length);
        int start = out.size();
        int flags = in.readByte();
        writeClustering(in, bytes);

        CellStamp stamp = new CellStamp();
        if ((flags & HAS_LIVENESS) != 0) {
            stamp.startAt(in.readLong());
        }
        if ((flags & LIVENESS_EXPIRES) != 0) {
            stamp.readExpiry(in);
        }
        DeletionTime deletion =
                (flags & HAS_DELETION) != 0 ? in.readDeletionTime(stamp.timestamp()) : DeletionTime.LIVE;
        boolean hasDeletion = isKept(deletion) && deletion.supersedes(partitionDeletion);
        out.writeLong(hasDeletion ? deletion.markedForDeleteAt() : NOT_DELETED);
        out.writeByte(hasDeletion && (flags & DELETION_IS_SHADOWABLE) != 0 ? TRUE : FALSE);

        boolean isMarked = (flags & HAS_LIVENESS) != 0 && !partitionDeletion.deletes(stamp.timestamp());
        boolean isLive = isMarked && stamp.isLiveAt(nowSecond) && stamp.ttl() != LivenessInfo.EXPIRED_LIVENESS_TTL;
        boolean hasMarker = isLive || (isMarked && stamp.deletionTime() >= gcBeforeSecond);
        out.writeLong(hasMarker ? stamp.timestamp() : LivenessInfo.NO_TIMESTAMP);
        if (hasMarker && (flags & LIVENESS_EXPIRES) != 0) {
            out.writeInt(Cell.deletionTimeLongToUnsignedInteger(stamp.deletionTime()));
            out.writeInt(stamp.ttl());
        }

        int cellsStart = out.size();
        int tombstonesBefore = tombstones;
        isLive |= writeCells(in, bytes, stamp, isMarked ? stamp.timestamp() : LivenessInfo.NO_TIMESTAMP);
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

    private void writeClustering(Input in, byte[] bytes) {
        if (in.readLength() != format.clusteringSize) {
            throw in.malformed("the row's clustering is not the table's");
        }
        out.writeByte(ROW);
        for (int i = 0; i < format.clusteringSize; i++) {
            long code = in.readUnsignedVInt();
            if (code != 0) {
                int valueStart = in.position();
                in.skip(in.checkedLength(code - 1));
                out.writeMostlyShort(bytes, valueStart, in.position() - valueStart);
            }
        }
        out.writeByte(CLUSTERING);
    }

    /**
     * Writes the cells that the read keeps, and counts the tombstones among them. Returns whether any of them is live.
     *
     * @param rowTimestamp a cell that is not queried is left out if it is older than this
     */
    private boolean writeCells(Input in, byte[] bytes, CellStamp stamp, long rowTimestamp) {
        CellRuns runs = new CellRuns(in, stamp);
        boolean hasLiveCell = false;
        for (int left = in.readLength(); left > 0; left--) {
            int id = runs.beginColumn(format.columns.length);
            int length = runs.readLength(format.columns[id]);
            int valueStart = in.position();
            in.skip(length);
            long timestamp = stamp.timestamp();
            if (!isFetched[id]
                    || partitionDeletion.deletes(timestamp)
                    || format.columns[id].isDroppedAt(timestamp)
                    || (!isQueried[id] && timestamp < rowTimestamp)) {
                continue;
            }
            if (stamp.isLiveAt(nowSecond)) {
                out.writeMostlyShort(bytes, valueStart, isQueried[id] ? length : 0);
                endCell(timestamp, stamp.ttl());
                hasLiveCell = true;
            } else if (stamp.deletionTime() - stamp.ttl() >= gcBeforeSecond) {
                // An expired cell counts as a tombstone that was made when the cell was written.
                endCell(timestamp, Cell.NO_TTL);
                tombstones++;
            }
        }
        runs.expectEndOfRun();
        in.expectEnd();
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
