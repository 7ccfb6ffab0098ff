package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowDifferences.GROUP_BYTES;
import static io.cassandrapmem.storage.format.RowDifferences.MAX_GROUPS;
import static io.cassandrapmem.storage.format.RowDifferences.NEW_LENGTH;

/**
 * Turns {@link RowDifferences} back into rows, which lie one after the other in one array. A row is expanded when it or
 * a later row is first asked for, because a slice often needs only the start of a series. Not thread-safe.
 */
public final class RowExpansion {
    private final Input in;
    private final int totalBytes;
    /** Has a spare end, so that a group can be copied as one long, whatever its length. */
    private final byte[] rows;
    /** The index in {@link #rows} at which each expanded row starts, and then the end of the last such row. */
    private final int[] starts;

    private int expanded;

    /**
     * @param in holds the series, and nothing after it
     * @param totalBytes the size that all rows together must have
     */
    public RowExpansion(Input in, int count, int totalBytes) {
        this.in = in;
        this.totalBytes = totalBytes;
        this.rows = new byte[totalBytes + GROUP_BYTES];
        this.starts = new int[in.checkedLength(count) + 1];
    }

    public byte[] array() {
        return rows;
    }

    /** Returns the index in {@link #array} at which the row with this number starts, and the row before it ends. */
    public int startOf(int row) {
        while (expanded < row) {
            expandNext();
        }
        return starts[row];
    }

    private void expandNext() {
        int start = starts[expanded];
        int previousLength = expanded == 0 ? 0 : start - starts[expanded - 1];
        int tag = in.readByte();
        long length = (tag & NEW_LENGTH) == 0 ? previousLength : in.readUnsignedVInt();
        if (tag > (NEW_LENGTH | MAX_GROUPS) || length < 1 || length > totalBytes - start) {
            throw in.malformed("a row of a run has the tag " + tag + " and the length " + length);
        }
        int covered = Math.min((tag & MAX_GROUPS) * GROUP_BYTES, Math.min((int) length, previousLength));
        readRow(start - previousLength, start, covered, (int) length);
        if (expanded + 2 == starts.length) {
            if (start + length != totalBytes) {
                throw in.malformed("the rows of a run have " + (start + length) + " bytes instead of " + totalBytes);
            }
            in.expectEnd();
        }
        starts[++expanded] = start + (int) length;
    }

    /** Reads the input's array directly, and copies longs, because this method takes much of the time of a slice. */
    private void readRow(int previous, int start, int covered, int length) {
        byte[] bytes = in.array();
        int at = in.position();
        int end = at + in.remaining();
        for (int from = 0; from < covered; from += GROUP_BYTES) {
            int mask = at < end ? bytes[at++] & 0xFF : -1;
            if (mask >>> Math.min(GROUP_BYTES, covered - from) != 0 || Integer.bitCount(mask) > end - at) {
                throw in.malformed("a row of a run ends early, or changes a byte that the row before it does not have");
            }
            copyLong(rows, previous + from, start + from);
            for (; mask != 0; mask &= mask - 1) {
                rows[start + from + Integer.numberOfTrailingZeros(mask)] = bytes[at++];
            }
        }
        int rest = length - covered;
        in.skip(at - in.position() + rest);
        if (rest <= Long.BYTES && at <= bytes.length - Long.BYTES) {
            copyLong(bytes, at, start + covered);
        } else {
            System.arraycopy(bytes, at, rows, start + covered, rest);
        }
    }

    private void copyLong(byte[] from, int fromIndex, int toIndex) {
        Output.BIG_ENDIAN_LONG.set(rows, toIndex, (long) Output.BIG_ENDIAN_LONG.get(from, fromIndex));
    }
}
