package io.cassandrapmem.overlay;

import java.util.ServiceLoader;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.OutputHandler;

/** The hooks of Cassandra's offline tools, which run without a started engine. Any thread may call them. */
public final class OfflineHooks {
    /** The tables that need no further notice. */
    private static final Set<TableId> NOTICED = ConcurrentHashMap.newKeySet();

    private OfflineHooks() {}

    /**
     * Tells the user of an offline tool, once, that the tool does not see a table's rows in a heap. Does nothing in a
     * node. Called from {@code StandaloneSSTableUtil.main}, and from {@code Keyspace.getColumnFamilyStore}, where each
     * other tool looks up the table that the user named.
     */
    @SuppressWarnings("SystemOut") // A tool's log shows only errors.
    public static void noteTable(TableMetadata table) {
        if (DatabaseDescriptor.isToolInitialized() && keepsRowsInHeap(table) && NOTICED.add(table.id)) {
            System.err.println(
                    "WARNING: " + table + " keeps its rows in a pmem heap, and this tool sees only its"
                            + " SSTables. Use `pmemtool check` or `pmemtool export`, or first run `pmemtool spill` on the node."
                            + " If this tool writes SSTables, run `pmemtool restore --merge` on their folder before the next start.");
        }
    }

    private static boolean keepsRowsInHeap(TableMetadata table) {
        Memtable.Factory factory = table.params.memtable.factory();
        return factory instanceof ResidentMemtable.Factory && !((ResidentMemtable.Factory) factory).hasDiskCopy();
    }

    /**
     * Verifies a table's rows in the node's heaps, and returns false unless all could be read. Called from
     * {@code StandaloneVerifier.main}, before that tool looks up the table.
     */
    public static boolean verify(TableMetadata table, OutputHandler output) {
        NOTICED.add(table.id);
        return ServiceLoader.load(Engine.Provider.class, OfflineHooks.class.getClassLoader())
                .findFirst()
                .map(provider -> provider.verify(new TreeMap<>(MemtableParams.definitions()), table, output))
                .orElse(true);
    }
}
