package io.cassandrapmem.partition;

import java.util.function.BiConsumer;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.rows.Row;

/**
 * A secondary index, as a function from a stored row to its entries. It must depend on nothing else, not on the time either:
 * an index holds exactly the entries of the rows that are stored, and loses one by computing it again.
 */
public interface Indexing {
    /** The time at which to ask what is live. What has expired keeps its entries until it is purged. */
    long NO_EXPIRY_YET = 0;

    /**
     * Gives a row's entries.
     *
     * @param entries takes each one's key, which no other row's entry may have, and its value
     */
    void entries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries);
}
