package io.cassandrapmem.art.tree;

import java.util.Arrays;
import java.util.Objects;

/** A key and its value, copied out of the heap and checked. Only its subtrees still depend on the view that read it. */
public final class Entry {
    private final byte[] bytes;
    private final int subtreesOffset;
    private final int keyOffset;
    private final int valueOffset;
    /** How much of the value is still in the heap, if only the head was read. */
    final int unreadBytes;

    private final boolean oneBlock;

    Entry(byte[] bytes, int offset, boolean oneBlock, int unreadBytes) {
        int counts = (int) Leaf.INT.get(bytes, offset);
        this.bytes = bytes;
        this.subtreesOffset = offset + Leaf.COUNTS_BYTES;
        this.keyOffset = subtreesOffset + (counts >>> Leaf.KEY_LENGTH_BITS) * Leaf.SUBTREE_BYTES;
        this.valueOffset = keyOffset + (counts & ((1 << Leaf.KEY_LENGTH_BITS) - 1));
        this.oneBlock = oneBlock;
        this.unreadBytes = unreadBytes;
    }

    public byte[] key() {
        return Arrays.copyOfRange(bytes, keyOffset, valueOffset);
    }

    /** Compares this entry's key with another, as unsigned bytes. */
    public int compareKeyTo(byte[] key) {
        return Arrays.compareUnsigned(bytes, keyOffset, valueOffset, key, 0, key.length);
    }

    public int compareKeyTo(Entry other) {
        return Arrays.compareUnsigned(bytes, keyOffset, valueOffset, other.bytes, other.keyOffset, other.valueOffset);
    }

    public byte[] value() {
        return Arrays.copyOfRange(bytes, valueOffset, bytes.length);
    }

    /** The array that the value lies in, for decoding it without a copy. It is the caller's to keep. */
    public byte[] array() {
        return bytes;
    }

    public int valueOffset() {
        return valueOffset;
    }

    public int valueLength() {
        return bytes.length - valueOffset;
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

    /** Whether its leaf is a single block. */
    boolean isOneBlock() {
        return oneBlock;
    }

    /** False if its value was too large for the read, and is left out. */
    public boolean isWhole() {
        return unreadBytes == 0;
    }

    /** The first index at which the keys differ, or one ends; -1 if they are equal. */
    int mismatch(byte[] key) {
        return Arrays.mismatch(bytes, keyOffset, valueOffset, key, 0, key.length);
    }

    int edge(int depth) {
        return keyOffset + depth < valueOffset ? bytes[keyOffset + depth] & 0xFF : Node.END;
    }
}
