package io.cassandrapmem.storage.partition;

import java.util.Locale;

/** How much of its table a hot copy holds. */
public enum Coverage {
    /** A key without an entry may have rows on disk. A write to such a key makes no entry. */
    PARTIAL,
    /** The table's partitions are being copied. A write to a key without an entry makes a filling entry. */
    LOADING,
    /** A key without an entry has no rows. A write to such a key makes a complete entry. */
    WHOLE;

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
