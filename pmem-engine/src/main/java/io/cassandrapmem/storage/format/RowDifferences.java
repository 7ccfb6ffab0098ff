package io.cassandrapmem.storage.format;

/**
 * Stores a series of encoded rows, each as the bytes in which it differs from the row before it. Neighbouring rows
 * agree in their flags and lengths, in the high bytes of their clusterings, timestamps and expiries, and often in
 * values too. Comparing bytes finds all of that without knowing a type, and needs no schema to undo.
 *
 * <pre>
 * row   = tag [length] group* rest      tag: the number of groups, plus NEW_LENGTH if a length follows
 * group = mask changed-byte*            up to 8 bytes of the row; bit i of the mask is set if byte i has changed
 * </pre>
 *
 * <p>The groups cover the start of the row, for as long as that saves space. The rest is stored as it is, so that a
 * compression dictionary still finds its strings there.
 *
 * <p>An instance writes one series, and is not thread-safe. {@link RowExpansion} reads a series.
 */
public final class RowDifferences {
    static final int GROUP_BYTES = 8;
    static final int MAX_GROUPS = 0x0F;
    static final int NEW_LENGTH = 0x10;

    private final Output out;
    private byte[] previous = {};
    private int previousOffset;
    private int previousLength;

    public RowDifferences(Output out) {
        this.out = out;
    }

    /** Writes the next row. The array must not change until the row after it has been written. */
    public void add(byte[] row, int offset, int length) {
        int tagPosition = out.size();
        out.writeByte(0);
        if (length != previousLength) {
            out.writeUnsignedVInt(length);
        }
        int comparable = Math.min(Math.min(length, previousLength), MAX_GROUPS * GROUP_BYTES);
        int start = out.size();
        int covered = 0;
        int savedBytes = 0;
        for (int from = 0; from < comparable; from += GROUP_BYTES) {
            int to = Math.min(from + GROUP_BYTES, comparable);
            writeGroup(row, offset, from, to);
            if (to - (out.size() - start) > savedBytes) {
                savedBytes = to - (out.size() - start);
                covered = to;
            }
        }
        out.truncate(start + covered - savedBytes);
        out.writeBytes(row, offset + covered, length - covered);
        out.setByte(
                tagPosition, (covered + GROUP_BYTES - 1) / GROUP_BYTES | (length == previousLength ? 0 : NEW_LENGTH));
        continueAfter(row, offset, length);
    }

    /** Continues a series that the output already holds, and whose last row is this one. */
    public void continueAfter(byte[] row, int offset, int length) {
        previous = row;
        previousOffset = offset;
        previousLength = length;
    }

    private void writeGroup(byte[] row, int offset, int from, int to) {
        int maskPosition = out.size();
        out.writeByte(0);
        int mask = 0;
        for (int i = from; i < to; i++) {
            if (row[offset + i] != previous[previousOffset + i]) {
                mask |= 1 << (i - from);
                out.writeByte(row[offset + i]);
            }
        }
        out.setByte(maskPosition, mask);
    }
}
