package io.cassandrapmem.art.medium;

import java.util.Locale;

/** The kind of storage under a heap, which determines how a store becomes durable. */
public enum MediumKind {
    /** Persistent memory, mapped directly: a store is durable once its cache line is flushed. */
    DAX,
    /**
     * An ordinary file system: a store is durable once its page is synced. The kernel writes pages back in any order.
     */
    FILE,
    /**
     * Volatile memory, which survives the process but not a reboot. It is flushed like {@link #DAX}, to emulate DAX.
     */
    MEMORY;

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
