package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.RowFormat;
import org.apache.cassandra.db.rows.EncodingStats;

/** What reading and writing partitions needs to know of their table. */
public interface TableContext {
    /** The newest schema and dictionary. Asked for after the bytes have been read, it can always decode them. */
    RowFormat format();

    /** Lower bounds of the times in the partitions. */
    EncodingStats stats();

    RepairRounds repairs();
}
