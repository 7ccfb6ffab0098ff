package io.cassandrapmem.overlay;

import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.jspecify.annotations.Nullable;

/** The engine as Cassandra sees it. There is one per node, made by a {@link Provider}. */
public interface Engine {
    /** Makes a table's next memtable, which need not be the kind that its schema names. */
    Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound);

    /**
     * Called once at start, when the schema is known and no table of a user is open.
     *
     * @throws ConfigurationException to refuse the start
     */
    void schemaLoaded();

    /** Called once at start, when every table is open and before the commit log is replayed. */
    void tablesOpened();

    /** Called once at start, after that. */
    void commitLogReplayed();

    /** Called after each {@code nodetool drain}, and throws to fail it. */
    void drained();

    /** The id of a table's next SSTable, given the one that Cassandra would use. */
    SSTableId sstableId(TableId table, SSTableId proposed);

    /** Whether an SSTable has left its table, and its files only wait to be deleted. */
    boolean isDiscarded(TableId table, Descriptor sstable);

    /** Whether a failure is a write that a full heap has refused, which the engine has logged and counted. */
    boolean isRefusedWrite(Throwable failure);

    /** Hears of each failure that Cassandra checks against its failure policies, and of each of its causes. */
    void inspect(Throwable failure);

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
