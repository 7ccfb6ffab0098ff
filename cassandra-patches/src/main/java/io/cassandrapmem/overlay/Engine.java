package io.cassandrapmem.overlay;

import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.jspecify.annotations.Nullable;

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

    /** Answers on the calling event loop, or declines with null. It never blocks. */
    Message.@Nullable Response answerAtOnce(ExecuteMessage request, ClientState client);

    /** Whether a file in a data directory is the engine's, and so no SSTable. */
    boolean owns(Path file);

    /** Found through {@link ServiceLoader}. */
    interface Provider {
        /**
         * Validates those of the memtable configurations that name the engine, and opens their heaps.
         *
         * @throws ConfigurationException to refuse the start
         */
        Engine start(Map<String, ParameterizedClass> configurations);
    }
}
