package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Output.BIG_ENDIAN_LONG;
import static io.cassandrapmem.storage.format.RowDifferences.GROUP_BYTES;
import static io.cassandrapmem.storage.format.RowDifferences.MAX_GROUPS;
import static io.cassandrapmem.storage.format.RowDifferences.NEW_LENGTH;

import com.google.common.primitives.Ints;

/**
 * Turns {@link RowDifferences} back into rows, which lie one after the other in one array. A row is expanded when it or
 * a later row is first asked for, because a slice often needs only the start of a series.
 *
 * <p>Expanding takes much of the time of a slice, so this class reads the input's array directly, and copies longs. Not
 * thread-safe.
 */
public final class RowExpansion {
    private final byte[] series;
    private final int seriesEnd;
    private final int totalBytes;
    /** Has a spare end, so that a group can be copied as one long, whatever its length. */
    private final byte[] rows;
    /** The index in {@link #rows} at which each expanded row starts, and then the end of the last such row. */
    private final int[] starts;

    private int expanded;
    /** The index in {@link #series} of the first row that has not been expanded. */
    private int position;

    /**
     * @param in holds the series, and nothing after it
     * @param totalBytes the size that all rows together must have
     */
    public RowExpansion(Input in, int count, int totalBytes) {
        this.series = in.array();
        this.position = in.position();
        this.seriesEnd = position + in.remaining();
        this.totalBytes = totalBytes;
        this.rows = new byte[totalBytes + GROUP_BYTES];
        this.starts = new int[in.checkedLength(count) + 1];
    }

    public byte[] array() {
        return rows;
    }

    /** Returns the index in {@link #array} at which the row with this number starts, and the row before it ends. */
    public int startOf(int row) {
        if (expanded < row) {
            expandBefore(row);
        }
        return starts[row];
    }

    /** Adds the rows from number {@code from} up to number {@code to}, exclusive, and returns their total size. */
    public int addTo(RowSink sink, int from, int to) {
        int end = startOf(to);
        for (int row = from; row < to; row++) {
            sink.add(rows, starts[row], starts[row + 1] - starts[row]);
        }
        return end - starts[from];
    }

    private void expandBefore(int row) {
        int at = position;
        int start = starts[expanded];
        int previousLength = expanded == 0 ? 0 : start - starts[expanded - 1];
        for (int next = expanded; next < row; next++) {
            int tag = byteAt(at++);
            int length = previousLength;
            if (tag > MAX_GROUPS) {
                Input in = new Input(series, at, seriesEnd - at);
                length = Ints.saturatedCast(in.readUnsignedVInt());
                at = in.position();
            }
            if (tag > (NEW_LENGTH | MAX_GROUPS) || length < 1 || length > totalBytes - start) {
                throw new FormatException("A row of a run has the tag " + tag + " and the length " + length + ".");
            }
            int covered = Math.min((tag & MAX_GROUPS) * GROUP_BYTES, Math.min(length, previousLength));
            at = readGroups(at, start - previousLength, start, covered);
            if (covered < length) {
                at = readRest(at, start + covered, length - covered);
            }
            previousLength = length;
            start += length;
            starts[next + 1] = start;
        }
        if (row == starts.length - 1 && (start != totalBytes || at != seriesEnd)) {
            throw new FormatException(
                    "The rows of a run do not fill the run, or do not have " + totalBytes + " bytes.");
        }
        position = at;
        expanded = row;
    }

    /** Writes the first {@code covered} bytes of a row, and returns the index in the series after the row's groups. */
    private int readGroups(int groupsAt, int previous, int start, int covered) {
        int at = groupsAt;
        for (int from = 0; from < covered; from += GROUP_BYTES) {
            int mask = byteAt(at++);
            long group = (long) BIG_ENDIAN_LONG.get(rows, previous + from);
            if (mask != 0) {
                if (mask >>> Math.min(GROUP_BYTES, covered - from) != 0 || Integer.bitCount(mask) > seriesEnd - at) {
                    throw new FormatException("A row of a run ends early, or changes a byte beyond the row before it.");
                }
                do {
                    int shift = Byte.SIZE * (GROUP_BYTES - 1 - Integer.numberOfTrailingZeros(mask));
                    group = (group & ~(0xFFL << shift)) | ((series[at++] & 0xFFL) << shift);
                    mask &= mask - 1;
                } while (mask != 0);
            }
            BIG_ENDIAN_LONG.set(rows, start + from, group);
        }
        return at;
    }

    /** Copies the end of a row, and returns the index in the series after the row. */
    private int readRest(int at, int to, int length) {
        if (length > seriesEnd - at) {
            throw endsEarly();
        }
        if (length <= Long.BYTES && at <= series.length - Long.BYTES) {
            BIG_ENDIAN_LONG.set(rows, to, (long) BIG_ENDIAN_LONG.get(series, at));
        } else {
            System.arraycopy(series, at, rows, to, length);
        }
        return at + length;
    }

    private int byteAt(int index) {
        if (index >= seriesEnd) {
            throw endsEarly();
        }
        return series[index] & 0xFF;
    }

    private static FormatException endsEarly() {
        return new FormatException("A run ends early.");
    }
}
