package io.cassandrapmem.art.tree;

import org.jspecify.annotations.Nullable;

/** Where a cursor starts, and which way it goes. Keys are ordered as unsigned bytes. */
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

    /** Starts at a key, which need not be in the tree; null starts at the end of the tree. */
    public static Scan from(byte @Nullable [] start, boolean inclusive, boolean forward) {
        return new Scan(start, inclusive, forward);
    }

    /** Ascends from just above a key; null starts at the lowest. */
    public static Scan after(byte @Nullable [] key) {
        return new Scan(key, false, true);
    }
}
