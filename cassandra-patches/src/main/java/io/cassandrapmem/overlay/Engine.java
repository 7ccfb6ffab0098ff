package io.cassandrapmem.overlay;

import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;

/** The engine as Cassandra sees it. There is one per node, made by a {@link Provider}. */
public interface Engine {
    /** Makes a table's next memtable, which need not be the kind that its schema names. */
    Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound);

    /** Called once at start, when every table is open and before the commit log is replayed. */
    void tablesOpened();

    /** Called once at start, after that. */
    void commitLogReplayed();

    ResidentTable table(ColumnFamilyStore table);

    ResidentIndexes indexes(ColumnFamilyStore table);

    /** Whether a file in a data directory is the engine's, and so no SSTable. */
    boolean owns(Path file);

    /** Found through {@link ServiceLoader}. */
    interface Provider {
        /**
         * Validates the memtable configurations that name the engine, and opens their heaps.
         *
         * @throws ConfigurationException to refuse the start
         */
        Engine start(Map<String, ParameterizedClass> configurations);
    }
}
