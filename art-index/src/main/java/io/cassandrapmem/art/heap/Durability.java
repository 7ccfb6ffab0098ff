package io.cassandrapmem.art.heap;

import java.util.Locale;

/** What an acknowledged commit survives. */
public enum Durability {
    /** A loss of power. */
    POWER,
    /** The death of the process, but not of the machine. */
    PROCESS;

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
