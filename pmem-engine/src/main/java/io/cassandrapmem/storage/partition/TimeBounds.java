package io.cassandrapmem.storage.partition;

import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;

/**
 * Accumulates bounds over a set of rows and tombstones: the lowest and highest timestamp, and the earliest times at
 * which there is something to purge. Not thread-safe.
 */
public final class TimeBounds {
    /** The second that means "never". Seconds are unsigned 32-bit numbers, as in Cassandra, and this is the largest. */
    static final long NEVER = 0xFFFF_FFFFL;

    private long minTimestamp = Long.MAX_VALUE;
    long maxTimestamp = Long.MIN_VALUE;
    /** The earliest second at which a cell expires, after which the purge can free the cell's value. */
    long expirySecond = NEVER;
    /**
     * The earliest local deletion time of a tombstone or expiry time of a row's liveness info. The purge can remove
     * that tombstone or liveness info {@code gc_grace_seconds} later.
     */
    long tombstoneSecond = NEVER;

    /**
     * The earliest second at which an expiring cell was written. When the purge turns the expired cell into a
     * tombstone, this second becomes the tombstone's local deletion time.
     */
    private long expiringSinceSecond = NEVER;

    private boolean addsData;

    TimeBounds() {}

    public static TimeBounds of(PartitionUpdate update) {
        TimeBounds times = new TimeBounds();
        times.add(update.partitionLevelDeletion());
        if (update.deletionInfo().hasRanges()) {
            update.deletionInfo().rangeIterator(false).forEachRemaining(range -> times.add(range.deletionTime()));
        }
        times.add(update.staticRow());
        update.forEach(times::add);
        return times;
    }

    public long minTimestamp() {
        return minTimestamp;
    }

    /**
     * Returns the earliest local deletion time that the data has now or will have after its cells expire, or
     * {@link Cell#NO_DELETION_TIME} if there is none.
     */
    public long minDeletionSecond() {
        long second = Math.min(expiringSinceSecond, tombstoneSecond);
        return second == NEVER ? Cell.NO_DELETION_TIME : second;
    }

    /** Returns false if the rows and tombstones contain only deletions. */
    public boolean addsData() {
        return addsData;
    }

    void add(DeletionTime deletion) {
        if (!deletion.isLive()) {
            addTimestamp(deletion.markedForDeleteAt());
            tombstoneSecond = Math.min(tombstoneSecond, deletion.localDeletionTime());
        }
    }

    void add(Row row) {
        LivenessInfo liveness = row.primaryKeyLivenessInfo();
        if (!liveness.isEmpty()) {
            addsData |= liveness.ttl() != LivenessInfo.EXPIRED_LIVENESS_TTL;
            addTimestamp(liveness.timestamp());
            tombstoneSecond = Math.min(tombstoneSecond, liveness.localExpirationTime());
        }
        add(row.deletion().time());
        row.apply(this::addColumn);
    }

    private void addColumn(ColumnData data) {
        if (data instanceof ComplexColumnData) {
            add(((ComplexColumnData) data).complexDeletion());
            ((ComplexColumnData) data).forEach(this::addCell);
        } else {
            addCell((Cell<?>) data);
        }
    }

    private void addCell(Cell<?> cell) {
        addTimestamp(cell.timestamp());
        if (cell.isTombstone()) {
            tombstoneSecond = Math.min(tombstoneSecond, cell.localDeletionTime());
        } else {
            addsData = true;
            if (cell.isExpiring()) {
                expirySecond = Math.min(expirySecond, cell.localDeletionTime());
                expiringSinceSecond = Math.min(expiringSinceSecond, Math.max(0, cell.localDeletionTime() - cell.ttl()));
            }
        }
    }

    private void addTimestamp(long timestamp) {
        minTimestamp = Math.min(minTimestamp, timestamp);
        maxTimestamp = Math.max(maxTimestamp, timestamp);
    }
}
