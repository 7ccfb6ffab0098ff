package io.cassandrapmem.overlay;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.io.Resources;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.TreeMap;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.WriteContext;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/** The hooks. Each leaves a table without a {@link ResidentMemtable} exactly as Cassandra would. */
public final class Hooks {
    public static final String MEMTABLE_CLASS = "io.cassandrapmem.PmemMemtable";
    /** Written by the build, and by {@code scripts/install} when it rebuilds. */
    public static final String VERSION_RESOURCE = "io/cassandrapmem/overlay/cassandra-version";

    private static volatile @Nullable Engine engine;

    private Hooks() {}

    /** The patched classes replace those of one release, and would fail in obscure ways beside those of another. */
    public static void requireCassandraVersion() {
        String found = FBUtilities.getReleaseVersionString();
        if (!found.equals(builtFor())) {
            throw new ConfigurationException(
                    "The pmem overlay was built for Cassandra " + builtFor() + ", and this is " + found
                            + ". Run the engine's scripts/install again, which builds it for this release.",
                    false);
        }
    }

    /** The release of Cassandra whose classes the overlay has patched. */
    public static String builtFor() {
        try {
            return Resources.toString(Resources.getResource(Hooks.class, "/" + VERSION_RESOURCE), UTF_8)
                    .strip();
        } catch (IOException e) {
            throw new ConfigurationException("Cannot read " + VERSION_RESOURCE + " from the pmem overlay", e);
        }
    }

    /** Starts the engine on first use. */
    public static Engine engine() {
        Engine started = engine;
        return started != null ? started : start();
    }

    private static synchronized Engine start() {
        Engine started = engine;
        if (started == null) {
            Map<String, ParameterizedClass> ours = new TreeMap<>(MemtableParams.definitions());
            ours.values().removeIf(definition -> !MEMTABLE_CLASS.equals(definition.class_name));
            Optional<Engine.Provider> provider = ServiceLoader.load(Engine.Provider.class, Hooks.class.getClassLoader())
                    .findFirst();
            if (provider.isEmpty() && !ours.isEmpty()) {
                throw new ConfigurationException(
                        "The memtable configuration " + ours.keySet() + " names " + MEMTABLE_CLASS
                                + ", but the engine is not on the class path. Add the pmem-engine, art-index and llpl jars.",
                        false);
            }
            started = provider.map(found -> found.start(new TreeMap<>(MemtableParams.definitions())))
                    .orElseGet(NoEngine::new);
            engine = started;
        }
        return started;
    }

    /** A table's resident memtables, whether they take writes or are being spilled. */
    public static List<ResidentMemtable> residents(ColumnFamilyStore table) {
        return DatabaseDescriptor.isDaemonInitialized()
                ? ImmutableList.copyOf(
                        Iterables.filter(table.getTracker().getView().getAllMemtables(), ResidentMemtable.class))
                : List.of();
    }

    /** The heap's part in an operation on a table. An offline tool sees no heap. */
    public static ResidentTable table(ColumnFamilyStore table) {
        return DatabaseDescriptor.isDaemonInitialized() && !table.isIndex()
                ? engine().table(table)
                : ResidentTable.NONE;
    }

    public static ResidentIndexes indexes(ColumnFamilyStore table) {
        return DatabaseDescriptor.isDaemonInitialized() ? engine().indexes(table) : ResidentIndexes.NONE;
    }

    public static Message.@Nullable Response answerAtOnce(Message.Request request, ClientState client) {
        Engine started = engine;
        return started != null && request instanceof ExecuteMessage
                ? started.answerAtOnce((ExecuteMessage) request, client)
                : null;
    }

    /** Puts the memtables of its legacy indexes in the place of each resident memtable. */
    public static Iterable<Memtable> withIndexesOfResidents(Iterable<Memtable> memtables) {
        return FluentIterable.from(memtables)
                .transformAndConcat(memtable -> memtable instanceof ResidentMemtable
                        ? ((ResidentMemtable) memtable).indexMemtables()
                        : List.of(memtable));
    }

    public static SSTableId sstableId(TableId table, SSTableId proposed) {
        Engine started = engine;
        return started == null ? proposed : started.sstableId(table, proposed);
    }

    public static boolean isDiscarded(TableId table, Descriptor sstable) {
        Engine started = engine;
        return started != null && started.isDiscarded(table, sstable);
    }

    public static boolean isRefusedWrite(Throwable failure) {
        Engine started = engine;
        return started != null && started.isRefusedWrite(failure);
    }

    /** Whether Cassandra's failure policies must pass over a failure, because the job that met it will deal with it. */
    public static boolean takesOver(Throwable failure) {
        if (JobThread.isCurrent()) {
            return !(failure instanceof OutOfMemoryError);
        }
        Engine started = engine;
        if (started != null) {
            started.inspect(failure);
        }
        return false;
    }

    public static SpaceReservation admit(Keyspace keyspace, Mutation mutation) {
        SpaceReservation admission = SpaceReservation.FREE;
        try {
            for (PartitionUpdate update : mutation.getPartitionUpdates()) {
                if (update.metadata().params.memtable.factory() instanceof ResidentMemtable.Factory) {
                    ColumnFamilyStore table = keyspace.getIfExists(update.metadata().id);
                    Memtable memtable = table == null ? null : table.getCurrentMemtable();
                    if (memtable instanceof ResidentMemtable) {
                        admission = admission.and(((ResidentMemtable) memtable).admit(update));
                    }
                }
            }
            return admission;
        } catch (RuntimeException | Error e) {
            admission.close();
            throw e;
        }
    }

    /** Null unless a resident memtable will take the write. */
    public static @Nullable ViewWrite viewWrite(ColumnFamilyStore base, WriteContext context) {
        CassandraWriteContext write = CassandraWriteContext.fromContext(context);
        Memtable memtable = base.getTracker().getMemtableFor(write.getGroup(), write.getPosition());
        return memtable instanceof ResidentMemtable ? ((ResidentMemtable) memtable).newViewWrite() : null;
    }

    /**
     * Whether an update needs no commit log entry. The memtable that will take it decides, not the schema it was made
     * under: around an ALTER the two differ, and an unlogged write to a volatile memtable would be lost in a crash.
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
