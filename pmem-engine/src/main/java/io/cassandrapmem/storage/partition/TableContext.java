package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.RowFormat;
import org.apache.cassandra.db.rows.EncodingStats;

/** The facts about a table that are needed to read and write its partitions. Implementations are thread-safe. */
public interface TableContext {
    /**
     * Returns the current schema and column dictionary. A format that is obtained after stored bytes were read can
     * always decode those bytes; a format obtained earlier may lack a column.
     */
    RowFormat format();

    /**
     * Returns the current compression dictionaries. Unlike the format, a reader must obtain them before it reads stored
     * bytes. A writer must obtain them inside its commit.
     */
    Compressor compressor();

    /** Returns lower bounds of the timestamps and local deletion times in the partitions. */
    EncodingStats stats();

    RepairRounds repairs();

    GrowthWatch growth();
}
