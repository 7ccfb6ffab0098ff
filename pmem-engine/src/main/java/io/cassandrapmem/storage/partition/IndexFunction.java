package io.cassandrapmem.storage.partition;

import java.util.function.BiConsumer;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.rows.Row;

/**
 * A secondary index, defined as a function from a stored row to its index entries. The function must depend only on the
 * row and its partition key, and in particular not on the time, because the engine finds the entries to remove by
 * computing them again from the old row.
 *
 * <p>An index holds only entries of stored rows. It holds all such entries, except any that were not
 * {@linkplain #admittedEntries admitted} when their row was written. The methods are called inside commits, with a shard's
 * lock held, and by several threads at once.
 */
public interface IndexFunction {
    /** The "now" to use in liveness checks, so that expired data keeps its index entries until it is purged. */
    long BEFORE_ANY_EXPIRY = 0;

    /**
     * Computes all index entries of a row.
     *
     * @param entries receives each entry's key and value. No two rows may produce the same key.
     */
    void entries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries);

    /**
     * Computes the entries of a row that are to be stored now: a subset of {@link #entries} that, unlike that method,
     * may depend on settings.
     */
    default void admittedEntries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        entries(partition, row, entries);
    }

    /**
     * Returns true if {@link #admittedEntries} may have refused an entry with this value at an earlier write. Each write of
     * the row then checks that the entry is stored, even if the entry has not changed.
     */
    default boolean mayHaveRefused(byte[] value) {
        return false;
    }
}
