package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.View;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A key and its value, copied from the heap to the Java heap and verified against their checksum. Only the entry's
 * subtrees, and a value that the read {@linkplain #isWhole left out}, still require the view that read the entry to be
 * open.
 *
 * <p>Immutable, unless a caller modifies {@link #array}.
 */
public final class Entry {
    /** The maximum number of bytes that {@link #valueStart} returns. */
    public static final int VALUE_START_BYTES = 128;

    private final byte[] bytes;
    private final int subtreesOffset;
    private final int keyOffset;
    private final int valueOffset;
    private final boolean oneBlock;
    /** Null if the value was read. */
    private final @Nullable Unread unread;

    /** The leaf, the length and the first bytes of a value that a read left out. */
    static final class Unread {
        final long leaf;
        final int lengthBytes;
        final byte[] start;

        Unread(long leaf, int lengthBytes, byte[] start) {
            this.leaf = leaf;
            this.lengthBytes = lengthBytes;
            this.start = start;
        }
    }

    /** @param offset the index in {@code bytes} at which the leaf's content begins; see {@link Leaf} for the layout */
    Entry(byte[] bytes, int offset, boolean oneBlock, @Nullable Unread unread) {
        int counts = (int) Leaf.INT.get(bytes, offset);
        this.bytes = bytes;
        this.subtreesOffset = offset + Leaf.COUNTS_BYTES + (counts < 0 ? Leaf.TAG_BYTES : 0);
        this.keyOffset = subtreesOffset + ((counts & Integer.MAX_VALUE) >>> Leaf.KEY_LENGTH_BITS) * Leaf.SUBTREE_BYTES;
        this.valueOffset = keyOffset + (counts & ((1 << Leaf.KEY_LENGTH_BITS) - 1));
        this.oneBlock = oneBlock;
        this.unread = unread;
    }

    public byte[] key() {
        return Arrays.copyOfRange(bytes, keyOffset, valueOffset);
    }

    /** Compares this entry's key with the given key, as unsigned bytes. */
    public int compareKeyTo(byte[] key) {
        return Arrays.compareUnsigned(bytes, keyOffset, valueOffset, key, 0, key.length);
    }

    public int compareKeyTo(Entry other) {
        return Arrays.compareUnsigned(bytes, keyOffset, valueOffset, other.bytes, other.keyOffset, other.valueOffset);
    }

    /** Returns a copy of the value, or an empty array if the read left the value out. */
    public byte[] value() {
        return Arrays.copyOfRange(bytes, valueOffset, bytes.length);
    }

    /**
     * Returns the array that holds the value at {@link #valueOffset}, for decoding without a copy. The library never
     * reuses the array, so the caller may keep it.
     */
    public byte[] array() {
        return bytes;
    }

    public int valueOffset() {
        return valueOffset;
    }

    /** Returns the length of the value in {@link #array}, which is 0 if the read left the value out. */
    public int valueLength() {
        return bytes.length - valueOffset;
    }

    /** Returns the length of the value in the heap, even if the read left the value out. */
    public int storedValueLength() {
        return unread == null ? valueLength() : unread.lengthBytes;
    }

    /**
     * Returns the first {@link #VALUE_START_BYTES} of the value, or all of a shorter value, even if the read left the
     * value out.
     */
    public byte[] valueStart() {
        return unread == null
                ? Arrays.copyOfRange(bytes, valueOffset, valueOffset + Math.min(valueLength(), VALUE_START_BYTES))
                : unread.start.clone();
    }

    /**
     * Returns this entry with its complete value, as it was when the entry was read.
     *
     * @param view the view that read the entry, or a lease taken from that view
     */
    public Entry whole(View view) {
        return unread == null ? this : Leaf.read(view, unread.leaf);
    }

    public int subtreeCount() {
        return (keyOffset - subtreesOffset) / Leaf.SUBTREE_BYTES;
    }

    public Subtree subtree(int index) {
        int at = subtreesOffset + Objects.checkIndex(index, subtreeCount()) * Leaf.SUBTREE_BYTES;
        return new Subtree((long) Leaf.LONG.get(bytes, at), (long) Leaf.LONG.get(bytes, at + Long.BYTES));
    }

    Subtree[] subtrees() {
        Subtree[] subtrees = new Subtree[subtreeCount()];
        Arrays.setAll(subtrees, this::subtree);
        return subtrees;
    }

    /** Returns whether the entry's leaf is a single block rather than a chain. */
    boolean isOneBlock() {
        return oneBlock;
    }

    /** Returns false if the value exceeded the size limit of the read and was left out. */
    public boolean isWhole() {
        return unread == null;
    }

    /** Returns the first index at which the two keys differ or the shorter key ends, or -1 if they are equal. */
    int mismatch(byte[] key) {
        return Arrays.mismatch(bytes, keyOffset, valueOffset, key, 0, key.length);
    }

    /** Returns the key's byte at {@code depth}, or {@link Node#END} if the key is too short. */
    int edge(int depth) {
        return keyOffset + depth < valueOffset ? bytes[keyOffset + depth] & 0xFF : Node.END;
    }
}
