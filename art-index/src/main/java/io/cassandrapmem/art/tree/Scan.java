package io.cassandrapmem.art.tree;

import org.jspecify.annotations.Nullable;

/** The start and the direction of a cursor. Keys are ordered as unsigned bytes. Immutable. */
public final class Scan {
    public static final Scan ASCENDING = new Scan(null, true, true);

    final byte @Nullable [] start;
    final boolean inclusive;
    final boolean forward;

    private Scan(byte @Nullable [] start, boolean inclusive, boolean forward) {
        this.start = start;
        this.inclusive = inclusive;
        this.forward = forward;
    }

    /**
     * Returns a scan that starts at a key, which need not be in the tree.
     *
     * @param start the key, or null to scan the whole tree
     * @param inclusive whether an entry whose key equals {@code start} is returned
     * @param forward true for ascending order, false for descending order
     */
    public static Scan from(byte @Nullable [] start, boolean inclusive, boolean forward) {
        return new Scan(start, inclusive, forward);
    }

    /** Returns an ascending scan of the keys greater than {@code key}, or of all keys if {@code key} is null. */
    public static Scan after(byte @Nullable [] key) {
        return new Scan(key, false, true);
    }
}
