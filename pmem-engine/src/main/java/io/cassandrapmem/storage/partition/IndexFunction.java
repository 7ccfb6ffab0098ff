package io.cassandrapmem.storage.partition;

import java.util.function.BiConsumer;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.rows.Row;

/**
 * A secondary index, as a function from a stored row to its entries. It must depend on nothing else, not on the time either:
 * an index holds only entries of the rows that are stored, and loses one by computing it again. It holds all of them, except
 * those that it did not {@linkplain #admitted admit} when their row was written.
 */
public interface IndexFunction {
    /** The time at which to ask what is live. What has expired keeps its entries until it is purged. */
    long NO_EXPIRY_YET = 0;

    /**
     * Gives a row's entries.
     *
     * @param entries takes each one's key, which no other row's entry may have, and its value
     */
    void entries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries);

    /** Gives those of a row's entries that are to be stored now. Unlike {@link #entries}, this may depend on settings. */
    default void admitted(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        entries(partition, row, entries);
    }

    /** Whether an entry with this value may have been refused earlier. It is then looked up whenever its row is written. */
    default boolean mayHaveRefused(byte[] value) {
        return false;
    }
}
