package io.cassandrapmem.overlay;

import io.netty.channel.EventLoop;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.RequestCallback;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Message.Request;
import org.apache.cassandra.utils.OutputHandler;
import org.jspecify.annotations.Nullable;

/**
 * The engine as the patched Cassandra classes see it. A node has one instance, which a {@link Provider} makes and
 * {@link Hooks#engine} returns. Implementations must be thread-safe.
 */
public interface Engine {
    /**
     * Makes a table's next memtable, which need not be of the kind that the table's schema names.
     *
     * <p>Called from {@code ColumnFamilyStore.createMemtable}: on the thread that opens the table, and later on any
     * thread that switches the table's memtable. A thread that switches holds the monitor of the table's
     * {@code Tracker}.
     *
     * @param factory the factory that the schema names
     */
    Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound);

    /**
     * Called once from {@code CassandraDaemon.setup}, on the main thread, after the schema has been loaded and before
     * any user table is opened.
     *
     * @throws ConfigurationException to refuse the start
     */
    void schemaLoaded();

    /**
     * Called once from {@code CassandraDaemon.setup}, on the main thread, after every table has been opened and before
     * the commit log is replayed.
     */
    void tablesOpened();

    /** Called once from {@code CassandraDaemon.setup}, on the main thread, after the commit log has been replayed. */
    void commitLogReplayed();

    /**
     * Returns whether the node must stay out of the ring and closed to clients, because it lacks rows. Called from
     * {@code StorageService.initServer} and {@code CassandraDaemon.startClientTransports}, on the main thread.
     */
    boolean isOutOfService();

    /**
     * Called at the end of each {@code StorageService.drain()}, with the monitor of {@code StorageService} held. For
     * {@code nodetool drain} the caller is a JMX thread, and an exception from this method fails the command. The drain
     * in the JVM's shutdown hook does not call this method.
     */
    void drained();

    /**
     * Returns the id of a table's next SSTable. Called through {@link Hooks#sstableId}.
     *
     * @param proposed the id that Cassandra would use
     */
    SSTableId sstableId(TableId table, SSTableId proposed);

    /**
     * Returns whether an SSTable has been removed from its table, although its files may not have been deleted yet.
     * Called through {@link Hooks#isDiscarded}.
     */
    boolean isDiscarded(TableId table, Descriptor sstable);

    /**
     * Returns whether the failure is that of a write refused by a full heap. The engine has already logged and counted
     * such a failure. Called through {@link Hooks#isRefusedWrite}.
     */
    boolean isRefusedWrite(Throwable failure);

    /**
     * Lets the engine react to damage in a heap. Called through {@link Hooks#isHandledByJob} with each failure that
     * Cassandra checks against its failure policies, and with each cause of that failure. Not called on a thread that
     * is running one of the engine's jobs.
     */
    void inspect(Throwable failure);

    /** Called through {@link Hooks#table}. */
    ResidentTable table(ColumnFamilyStore table);

    /** Called through {@link Hooks#indexes}. */
    ResidentIndexes indexes(ColumnFamilyStore table);

    /**
     * Begins a prepared statement, or a batch of them, on the calling Netty event loop, without blocking. Called
     * through {@link Hooks#takeRequest}.
     *
     * @return true if the engine has ended the request through {@code reply}, or will; false if the request has had no
     *     effect and must take Cassandra's ordinary path
     */
    boolean takeRequest(Request request, ClientState client, ClientReply reply);

    /**
     * Returns whether any request that the engine has taken still waits for a replica or a commit, even if its client
     * has an answer.
     */
    boolean hasRequestsInFlight();

    /**
     * Handles another node's message on the calling Netty event loop, without blocking. Called through
     * {@link Hooks#takeMessage}.
     *
     * @param callback the callback that waits for the message, or null unless the message is an awaited response
     * @return false if the message must go to its stage
     */
    boolean takeMessage(Message<?> message, int sizeBytes, @Nullable RequestCallback<?> callback, EventLoop loop);

    /** Called through {@link Hooks#wakeSoon}. */
    void wakeSoon(Object target, Runnable wakeUp);

    /**
     * Returns whether a file in a data directory belongs to the engine, and so must not be checked as an SSTable.
     * Called from {@code StartupChecks.checkSSTablesFormat}, on the main thread.
     */
    boolean owns(Path file);

    /** Starts the engine. {@link Hooks} finds the implementation through {@link java.util.ServiceLoader}. */
    interface Provider {
        /**
         * Validates the memtable configurations that name the engine, and opens their heaps. Called from
         * {@link Hooks#engine}, with the monitor of {@code Hooks.class} held.
         *
         * @param configurations all the memtable configurations in {@code cassandra.yaml}, by name
         * @throws ConfigurationException to refuse the start
         */
        Engine start(Map<String, ParameterizedClass> configurations);

        /** Called through {@link OfflineHooks#verify}, in a tool in which the engine is never started. */
        boolean verify(Map<String, ParameterizedClass> configurations, TableMetadata table, OutputHandler output);
    }
}
