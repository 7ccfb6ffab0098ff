package io.cassandrapmem.overlay;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.io.Resources;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.TreeMap;
import org.apache.cassandra.concurrent.Stage;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.PartitionRangeReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.WriteContext;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.RequestCallback;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Message.Request;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/**
 * The static methods that the patched Cassandra classes call. For a table without a {@link ResidentMemtable}, each hook
 * keeps the behaviour of unpatched Cassandra.
 *
 * <p>Any thread may call the hooks. The only state is the reference to the engine.
 */
public final class Hooks {
    public static final String MEMTABLE_CLASS = "io.cassandrapmem.PmemMemtable";
    /**
     * The resource that names the Cassandra release that the overlay was built for. The Maven build writes it, and so
     * does {@code scripts/install} when it rebuilds the overlay for another release.
     */
    public static final String VERSION_RESOURCE = "io/cassandrapmem/overlay/cassandra-version";

    /** Null until the engine has started. Set once, with the class's monitor held, and read without a lock. */
    private static volatile @Nullable Engine engine;

    private Hooks() {}

    /**
     * Refuses the start unless Cassandra is the release that the overlay was built for. The patched classes replace
     * classes of that release, and would fail in obscure ways with any other. Called from
     * {@code CassandraDaemon.activate}, on the main thread, before the configuration is loaded.
     */
    public static void requireCassandraVersion() {
        String found = FBUtilities.getReleaseVersionString();
        if (!found.equals(builtFor())) {
            throw new ConfigurationException(
                    "The pmem overlay was built for Cassandra " + builtFor() + ", and this is " + found
                            + ". Run the engine's scripts/install again, which builds it for this release.",
                    false);
        }
    }

    /** Returns the release of Cassandra whose classes the overlay has patched. */
    public static String builtFor() {
        try {
            return Resources.toString(Resources.getResource(Hooks.class, "/" + VERSION_RESOURCE), UTF_8)
                    .strip();
        } catch (IOException e) {
            throw new ConfigurationException("Cannot read " + VERSION_RESOURCE + " from the pmem overlay", e);
        }
    }

    /**
     * Returns the engine, and starts it if necessary. In a node, the first call is from {@code CassandraDaemon.setup},
     * on the main thread.
     */
    public static Engine engine() {
        Engine started = engine;
        return started != null ? started : start();
    }

    private static synchronized Engine start() {
        Engine started = engine;
        if (started == null) {
            Map<String, ParameterizedClass> pmemConfigurations = new TreeMap<>(MemtableParams.definitions());
            pmemConfigurations.values().removeIf(definition -> !MEMTABLE_CLASS.equals(definition.class_name));
            Optional<Engine.Provider> provider = ServiceLoader.load(Engine.Provider.class, Hooks.class.getClassLoader())
                    .findFirst();
            if (provider.isEmpty() && !pmemConfigurations.isEmpty()) {
                throw new ConfigurationException(
                        "The memtable configuration " + pmemConfigurations.keySet() + " names " + MEMTABLE_CLASS
                                + ", but the engine is not on the class path. Add the pmem-engine, art-index and llpl jars.",
                        false);
            }
            started = provider.map(found -> found.start(new TreeMap<>(MemtableParams.definitions())))
                    .orElseGet(NoEngine::new);
            engine = started;
        }
        return started;
    }

    /**
     * Returns a table's resident memtables, including any that are switched out and wait for their spill to end.
     * Returns an empty list in an offline tool.
     *
     * <p>Called from {@code CompactionController.refreshOverlaps} on the thread that runs a compaction, and from the
     * partition count gauge of {@code TableMetrics} on the thread that reads the metric.
     */
    public static List<ResidentMemtable> residents(ColumnFamilyStore table) {
        return DatabaseDescriptor.isDaemonInitialized()
                ? ImmutableList.copyOf(
                        Iterables.filter(table.getTracker().getView().getAllMemtables(), ResidentMemtable.class))
                : List.of();
    }

    /**
     * Returns the object that applies an operation on a table to the table's rows in the heap. Returns
     * {@link ResidentTable#NONE} in an offline tool, which opens no heap, and for the hidden table of a legacy index.
     * Each method of {@link ResidentTable} names its callers and their threads.
     */
    public static ResidentTable table(ColumnFamilyStore table) {
        return DatabaseDescriptor.isDaemonInitialized() && !table.isIndex()
                ? engine().table(table)
                : ResidentTable.NONE;
    }

    /**
     * Returns the object that maintains and reads the heap's entries of a table's indexes, or
     * {@link ResidentIndexes#NONE} in an offline tool. Each method of {@link ResidentIndexes} names its callers and
     * their threads.
     */
    public static ResidentIndexes indexes(ColumnFamilyStore table) {
        return DatabaseDescriptor.isDaemonInitialized() ? engine().indexes(table) : ResidentIndexes.NONE;
    }

    /**
     * Offers a client's request to the engine's short path, which needs no request thread. Called from
     * {@code Dispatcher.dispatch}, on the connection's Netty event loop.
     *
     * @return false if the request must take Cassandra's ordinary path
     */
    public static boolean takeRequest(Request request, ClientState client, ClientReply reply) {
        Engine started = engine;
        return started != null && started.takeRequest(request, client, reply);
    }

    /** Called from {@code Dispatcher.isDone}, which a node polls before it closes its clients' connections. */
    public static boolean hasRequestsInFlight() {
        Engine started = engine;
        return started != null && started.hasRequestsInFlight();
    }

    /**
     * Offers another node's message to the engine's short path, which needs no stage. Called from
     * {@code InboundMessageHandler.processSmallMessage}, on the connection's Netty event loop.
     *
     * @param callback the callback that waits for the message, or null unless the message is an awaited response
     * @return false if the message must go to its stage
     */
    public static boolean takeMessage(
            Message<?> message, int sizeBytes, @Nullable RequestCallback<?> callback, EventLoop loop) {
        Engine started = engine;
        return started != null && started.takeMessage(message, sizeBytes, callback, loop);
    }

    /**
     * Wakes the thread that sends a connection's queued messages. On an event loop that is serving the short path, the
     * engine first lets the loop queue more messages. Called from {@code OutboundConnection.enqueue}, on any thread.
     *
     * @param target identifies the connection
     */
    public static void wakeSoon(Object target, Runnable wakeUp) {
        Engine started = engine;
        if (started == null) {
            wakeUp.run();
        } else {
            started.wakeSoon(target, wakeUp);
        }
    }

    /**
     * Applies the coordinator's own copy of a write. Called from {@code StorageProxy.performLocally}. Cassandra runs
     * the task on the calling thread if the stage has room, which an event loop must not do.
     */
    public static void applyLocally(Stage stage, RequestCallback<?> handler, Runnable task) {
        if (handler instanceof LocalApplier) {
            ((LocalApplier) handler).applyLocally(stage, task);
        } else {
            stage.maybeExecuteImmediately(task);
        }
    }

    /**
     * Returns the memtables with each resident memtable replaced by the memtables of its table's legacy indexes. Called
     * from {@code AbstractAllocatorMemtable.flushLargestMemtable}, on the memtable pool's cleaner thread.
     */
    public static Iterable<Memtable> withIndexesOfResidents(Iterable<Memtable> memtables) {
        return FluentIterable.from(memtables)
                .transformAndConcat(memtable -> memtable instanceof ResidentMemtable
                        ? ((ResidentMemtable) memtable).indexMemtables()
                        : List.of(memtable));
    }

    /**
     * Returns the id of a table's next SSTable, or {@code proposed} if the engine has not started. Called from the id
     * generator of {@code ColumnFamilyStore}, on any thread that creates an SSTable.
     */
    public static SSTableId sstableId(TableId table, SSTableId proposed) {
        Engine started = engine;
        return started == null ? proposed : started.sstableId(table, proposed);
    }

    /**
     * Returns whether a listing must skip the files of an SSTable that the engine has removed from its table. Called
     * from {@code Directories.SSTableLister}, on any thread that lists a table's files.
     */
    public static boolean isDiscarded(TableId table, Descriptor sstable) {
        Engine started = engine;
        return started != null && started.isDiscarded(table, sstable);
    }

    /**
     * Returns whether the failure is that of a write refused by a full heap, which Cassandra need not log again. Called
     * from {@code StorageProxy.performLocally} and {@code JVMStabilityInspector.uncaughtException}, on the thread whose
     * task failed.
     */
    public static boolean isRefusedWrite(Throwable failure) {
        Engine started = engine;
        return started != null && started.isRefusedWrite(failure);
    }

    /**
     * Returns true if Cassandra's failure policies must ignore the failure, because the calling thread is running one
     * of the engine's jobs and the job will handle it. An {@link OutOfMemoryError} is never ignored. On any other
     * thread, passes the failure to {@link Engine#inspect} and returns false.
     *
     * <p>Called from {@code JVMStabilityInspector.inspectThrowable}, on any thread.
     */
    public static boolean isHandledByJob(Throwable failure) {
        if (JobThread.isCurrent()) {
            return !(failure instanceof OutOfMemoryError);
        }
        Engine started = engine;
        if (started != null) {
            started.inspect(failure);
        }
        return false;
    }

    /**
     * Reserves heap space for each of the mutation's updates that goes to a heap. May block while a heap
     * is nearly full. The caller must close the result when the write ends.
     *
     * <p>Called from {@code CassandraKeyspaceWriteHandler.beginWrite}, on the thread that applies the mutation, before
     * the write joins a write group. Blocking within a group would delay the memtable switch that a spill needs to free
     * space.
     */
    public static SpaceReservation admit(Keyspace keyspace, Mutation mutation) {
        SpaceReservation reservation = SpaceReservation.NONE;
        try {
            for (PartitionUpdate update : mutation.getPartitionUpdates()) {
                if (update.metadata().params.memtable.factory() instanceof ResidentMemtable.Factory) {
                    ColumnFamilyStore table = keyspace.getIfExists(update.metadata().id);
                    Memtable memtable = table == null ? null : table.getCurrentMemtable();
                    if (memtable instanceof ThrottledMemtable) {
                        reservation = reservation.and(((ThrottledMemtable) memtable).admit(update));
                    }
                }
            }
            return reservation;
        } catch (RuntimeException | Error e) {
            reservation.close();
            throw e;
        }
    }

    /**
     * Reads a partition from the table's hot copy, or else from its memtables and SSTables. Called from
     * {@code SinglePartitionReadCommand.queryStorage}, on the reading thread.
     */
    public static UnfilteredRowIterator readHot(
            SinglePartitionReadCommand command, ColumnFamilyStore table, ReadExecutionController controller) {
        TieredMemtable memtable = tieredMemtable(table, controller);
        UnfilteredRowIterator rows = memtable == null ? null : memtable.readHot(command, controller);
        return rows != null ? rows : command.queryMemtableAndDisk(table, controller);
    }

    /**
     * Reads a range from the table's hot copy. Called from {@code PartitionRangeReadCommand.queryStorage}, on the
     * reading thread.
     *
     * @return null unless the copy holds the whole table
     */
    public static @Nullable UnfilteredPartitionIterator scanHot(
            PartitionRangeReadCommand command, ColumnFamilyStore table, ReadExecutionController controller) {
        TieredMemtable memtable = tieredMemtable(table, controller);
        return memtable == null ? null : memtable.scanHot(command, controller);
    }

    /** A read that tracks repaired data needs to know each row's SSTable, which a hot copy does not record. */
    private static @Nullable TieredMemtable tieredMemtable(
            ColumnFamilyStore table, ReadExecutionController controller) {
        // A table has no memtable in an offline tool.
        Memtable current = DatabaseDescriptor.isDaemonInitialized() ? table.getCurrentMemtable() : null;
        return current instanceof TieredMemtable && !controller.isTrackingRepairedStatus()
                ? (TieredMemtable) current
                : null;
    }

    /**
     * Begins an update of a base table that has views. Called from {@code Keyspace.applyInternal}, on the thread that
     * applies the mutation, within its write group.
     *
     * @return null if the memtable that will take the update is not resident
     */
    public static @Nullable ViewWrite viewWrite(ColumnFamilyStore base, WriteContext context) {
        CassandraWriteContext write = CassandraWriteContext.fromContext(context);
        Memtable memtable = base.getTracker().getMemtableFor(write.getGroup(), write.getPosition());
        return memtable instanceof ResidentMemtable ? ((ResidentMemtable) memtable).newViewWrite() : null;
    }

    /**
     * Returns whether an update needs no commit log entry. The answer depends on the memtable that will take the
     * update, and not only on the schema that the update was built with. The two can disagree during an ALTER, and a
     * crash would lose an unlogged write to an ordinary memtable.
     *
     * <p>Called from {@code CassandraKeyspaceWriteHandler.addToCommitLog}, on the thread that applies the mutation.
     *
     * @param group the write's group, which determines the memtable that will take the update
     */
    public static boolean skipsCommitLog(Keyspace keyspace, PartitionUpdate update, OpOrder.Group group) {
        ColumnFamilyStore table = keyspace.getIfExists(update.metadata().id);
        Memtable memtable = table == null ? null : table.getTracker().getMemtableFor(group, null);
        if (memtable instanceof ResidentMemtable) {
            return !((ResidentMemtable) memtable).keepsCommitLog();
        }
        Memtable.Factory factory = update.metadata().params.memtable.factory();
        return factory.writesShouldSkipCommitLog() && !(factory instanceof ResidentMemtable.Factory);
    }
}
