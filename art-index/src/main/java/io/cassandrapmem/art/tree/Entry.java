package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.View;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A key and its value, copied out of the heap and checked. Only its subtrees, and a value that was left out, still depend on the view that read it. */
public final class Entry {
    /** How much of a value {@link #valueStart} gives. */
    public static final int VALUE_START_BYTES = 128;

    private final byte[] bytes;
    private final int subtreesOffset;
    private final int keyOffset;
    private final int valueOffset;
    private final boolean oneBlock;
    private final @Nullable Unread unread;

    /** What is known of a value that a read left out. */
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

    /** The length of the value in the heap, also if the read left it out. */
    public int storedValueLength() {
        return unread == null ? valueLength() : unread.lengthBytes;
    }

    /** The first {@link #VALUE_START_BYTES} of the value, or all of a shorter one, also if the read left the value out. */
    public byte[] valueStart() {
        return unread == null
                ? Arrays.copyOfRange(bytes, valueOffset, valueOffset + Math.min(valueLength(), VALUE_START_BYTES))
                : unread.start.clone();
    }

    /**
     * This entry with the value that it had when it was read.
     *
     * @param view the one that read the entry, or a lease of that one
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

    /** Whether its leaf is a single block. */
    boolean isOneBlock() {
        return oneBlock;
    }

    /** False if its value was too large for the read, and is left out. */
    public boolean isWhole() {
        return unread == null;
    }

    /** The first index at which the keys differ, or one ends; -1 if they are equal. */
    int mismatch(byte[] key) {
        return Arrays.mismatch(bytes, keyOffset, valueOffset, key, 0, key.length);
    }

    int edge(int depth) {
        return keyOffset + depth < valueOffset ? bytes[keyOffset + depth] & 0xFF : Node.END;
    }
}
