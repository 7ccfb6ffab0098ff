package io.cassandrapmem.storage.format;

import org.apache.cassandra.db.rows.Cell;

/**
 * The timestamp, TTL and local deletion time that apply to the current cell of a row. The encoder and the decoder each
 * keep a stamp and update it at the same points of the row, so the row needs to store only the changes.
 *
 * <p>Each row needs a new stamp, or one that has been {@link #reset}. Not thread-safe.
 */
final class CellStamp {
    private long timestamp;
    private int ttl = Cell.NO_TTL;
    private long deletionTime = Cell.NO_DELETION_TIME;

    /**
     * The base for the next stored difference: the most recent deletion time other than {@link Cell#NO_DELETION_TIME},
     * or 0 if there has been none. So live cells between two tombstones do not make the difference large.
     */
    private long baseDeletionTime;

    void reset() {
        timestamp = 0;
        ttl = Cell.NO_TTL;
        deletionTime = Cell.NO_DELETION_TIME;
        baseDeletionTime = 0;
    }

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

    /** Sets the row's own timestamp as the base for the timestamps of its cells. */
    void startAt(long rowTimestamp) {
        assert timestamp == 0 && deletionTime == Cell.NO_DELETION_TIME : "the stamp has already been used";
        timestamp = rowTimestamp;
    }

    /**
     * Writes the difference from the current timestamp. If the subtraction overflows, the addition in
     * {@link #readTimestamp} overflows too, and restores the value.
     */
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
