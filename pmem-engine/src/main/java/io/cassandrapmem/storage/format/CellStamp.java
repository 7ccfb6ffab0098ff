package io.cassandrapmem.storage.format;

import org.apache.cassandra.db.rows.Cell;

/**
 * The timestamp, TTL and local deletion time in force at one point of a row. The encoder and the decoder each keep
 * one, and move it through the same states, so a row stores only the changes.
 */
final class CellStamp {
    private long timestamp;
    private int ttl = Cell.NO_TTL;
    private long deletionTime = Cell.NO_DELETION_TIME;

    /** The last deletion time that was not "none": live cells between two tombstones do not reset the delta. */
    private long baseDeletionTime;

    long timestamp() {
        return timestamp;
    }

    int ttl() {
        return ttl;
    }

    long deletionTime() {
        return deletionTime;
    }

    boolean isLiveAt(long nowSecond) {
        return deletionTime == Cell.NO_DELETION_TIME || (ttl != Cell.NO_TTL && nowSecond < deletionTime);
    }

    void startAt(long rowTimestamp) {
        timestamp = rowTimestamp;
    }

    /** The difference may overflow; the sum in {@link #readTimestamp} then overflows back. */
    void writeTimestamp(long next, Output out) {
        out.writeSignedVInt(next - timestamp);
        timestamp = next;
    }

    void readTimestamp(Input in) {
        timestamp += in.readSignedVInt();
    }

    void writeExpiry(int nextTtl, long nextDeletionTime, Output out) {
        boolean hasDeletionTime = nextDeletionTime != Cell.NO_DELETION_TIME;
        out.writeUnsignedVInt(Integer.toUnsignedLong(nextTtl) << 1 | (hasDeletionTime ? 1 : 0));
        if (hasDeletionTime) {
            if (nextDeletionTime < 0 || nextDeletionTime > Cell.INVALID_DELETION_TIME) {
                throw new IllegalArgumentException("The deletion time " + nextDeletionTime + " is out of range");
            }
            out.writeSignedVInt(nextDeletionTime - baseDeletionTime);
            baseDeletionTime = nextDeletionTime;
        }
        ttl = nextTtl;
        deletionTime = nextDeletionTime;
    }

    void readExpiry(Input in) {
        long code = in.readUnsignedVInt();
        if (code >>> (Integer.SIZE + 1) != 0) {
            throw in.malformed("a TTL has more than 32 bits");
        }
        ttl = (int) (code >>> 1);
        if ((code & 1) == 0) {
            deletionTime = Cell.NO_DELETION_TIME;
        } else {
            baseDeletionTime = in.checkedDeletionTime(baseDeletionTime + in.readSignedVInt());
            deletionTime = baseDeletionTime;
        }
    }
}
