package io.cassandrapmem.art.medium;

import java.util.Locale;

/** What a heap lies on, which decides what makes a store last. */
public enum MediumKind {
    /** Persistent memory mapped directly: a store lasts once its cache line is flushed. */
    DAX,
    /** An ordinary file system: a store lasts once its page is synced, and pages are written back in any order. */
    FILE,
    /** Volatile memory that outlives the process but not the machine. Flushed like {@link #DAX}, to emulate it. */
    MEMORY;

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
