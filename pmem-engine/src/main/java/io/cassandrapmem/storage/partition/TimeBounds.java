package io.cassandrapmem.storage.partition;

import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;

/** The extremes of the times in some rows and tombstones: their timestamps, and when they first have something to purge. */
public final class TimeBounds {
    /** Seconds are unsigned 32-bit numbers, as in Cassandra. */
    static final long NEVER = 0xFFFF_FFFFL;

    private long minTimestamp = Long.MAX_VALUE;
    long maxTimestamp = Long.MIN_VALUE;
    /** When the first cell expires, and its value can go. */
    long expirySecond = NEVER;
    /** When the first thing was deleted, or a row's liveness expires; it can go {@code gc_grace_seconds} later. */
    long tombstoneSecond = NEVER;

    /** When the first expiring cell was written, which is the date of the tombstone that the purge makes of it. */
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

    /** The earliest local deletion time that they have or will have, or {@link Cell#NO_DELETION_TIME}. */
    public long minDeletionSecond() {
        long second = Math.min(expiringSinceSecond, tombstoneSecond);
        return second == NEVER ? Cell.NO_DELETION_TIME : second;
    }

    /** False if there are only tombstones. */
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
