package io.cassandrapmem.node.lifecycle;

import com.google.common.collect.Streams;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.config.CassandraRelevantProperties;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.SyncUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a node whose heap was {@linkplain HeapReset reset} from answering as if it were whole. From the reset until the
 * operator lets it join, it starts only out of service, and it joins only once the heap's tables have been repaired.
 *
 * <p>The first start after a reset lists the tables that have lost rows. A table leaves that list, durably, when it has been
 * restored or repaired. This object's monitor guards changes to the list.
 */
final class Refill {
    static final String OUT_OF_SERVICE = "-Dcassandra.join_ring=false -Dcassandra.start_native_transport=false";
    /** For a node that has no replicas to be refilled from. */
    static final String SERVE_INCOMPLETE = "cassandrapmem.serve_incomplete";

    private static final Logger LOG = LoggerFactory.getLogger(Refill.class);

    private final HeapSettings settings;
    private final HeapRecords records;
    private final PmemTables tables;
    private volatile Set<TableId> lacking = Set.of();

    Refill(HeapSettings settings, HeapRecords records, PmemTables tables) {
        this.settings = settings;
        this.records = records;
        this.tables = tables;
    }

    /** @throws ConfigurationException if a refill is due and the node would serve */
    void requireOutOfService() {
        // Out of the ring, a node still answers its own clients from its own rows.
        boolean outOfService = !CassandraRelevantProperties.JOIN_RING.getBoolean()
                && CassandraRelevantProperties.START_NATIVE_TRANSPORT.isPresent()
                && !CassandraRelevantProperties.START_NATIVE_TRANSPORT.getBoolean();
        if (records.awaitsRefill() && !outOfService && !Boolean.getBoolean(SERVE_INCOMPLETE)) {
            throw settings.refusal("its heap was reset, and the node would answer reads without the rows it has lost."
                    + " Start it with " + OUT_OF_SERVICE
                    + ", then run `nodetool repair --full KEYSPACE` and `pmemtool join`."
                    + " If there are no replicas, start it with -D" + SERVE_INCOMPLETE + "=true.");
        }
    }

    /** Whether this start turns a table's SSTables into a snapshot, unless they are a restored backup. */
    boolean wouldSetAside(PmemTable table) {
        return records.hasSSTablesFromBeforeReset() && table.heapName().equals(settings.name);
    }

    /**
     * Finds the tables that lack rows, once the schema is known. If all were restored, the refill ends.
     *
     * @throws ConfigurationException if some lack rows and the node would serve
     */
    synchronized void takeStock(Set<PmemTable> restored) {
        if (!records.awaitsRefill()) {
            return;
        }
        Set<TableId> due = new HashSet<>(records.tablesToRefill().orElseGet(this::tablesOfHeap));
        restored.forEach(table -> due.remove(table.id));
        if (due.isEmpty() && !restored.isEmpty()) {
            records.sstablesSetAside();
            records.refilled();
        } else {
            requireOutOfService();
            records.setTablesToRefill(due);
            lacking = Set.copyOf(due);
        }
    }

    /** The tables must be open, and neither serving nor compacting yet. */
    void begin() {
        if (records.hasSSTablesFromBeforeReset()) {
            String tag = HeapReset.tag();
            lackingTables().forEach(table -> setSSTablesAside(table, tag));
            records.sstablesSetAside();
        }
        if (records.awaitsRefill()) {
            LOG.warn(
                    "The heap of memtable configuration '{}' was reset: its tables lack rows until repaired",
                    settings.name);
        }
    }

    /** Notes the repairs that have succeeded, and ends the refill once the node has joined. Cassandra announces neither. */
    synchronized void review() {
        if (!records.awaitsRefill()) {
            return;
        }
        if (StorageService.instance.isNormal()) {
            records.refilled();
            lacking = Set.of();
            return;
        }
        Set<TableId> due = new HashSet<>(lacking);
        if (due.removeAll(lackingTables().stream()
                .filter(FullRepairs::haveCovered)
                .map(cfs -> cfs.metadata.id)
                .collect(Collectors.toSet()))) {
            records.setTablesToRefill(due);
            lacking = Set.copyOf(due);
        }
    }

    boolean isPending() {
        return records.awaitsRefill();
    }

    /** The tables that lack rows which other replicas have, as {@code keyspace.table}. */
    List<String> due() {
        return lackingTables().stream()
                .filter(FullRepairs::areDue)
                .map(cfs -> cfs.metadata().toString())
                .sorted()
                .collect(Collectors.toList());
    }

    private List<ColumnFamilyStore> lackingTables() {
        return lacking.stream()
                .map(tables::of)
                .filter(PmemTable::isOpen)
                .map(PmemTable::cfs)
                .collect(Collectors.toList());
    }

    /** Also those that were altered to another memtable, and had not left the heap yet. */
    private Set<TableId> tablesOfHeap() {
        return Schema.instance.distributedKeyspaces().stream()
                .flatMap(keyspace -> Streams.stream(keyspace.tablesAndViews()))
                .filter(table -> (table.params.memtable.configurationKey().equals(settings.name)
                                && HeapEligibility.isPossible(table))
                        || tables.of(table.id).heapName().equals(settings.name))
                .map(table -> table.id)
                .collect(Collectors.toSet());
    }

    /** They may hold rows whose tombstones were in the heap and are long purged elsewhere. A repair would spread those. */
    private static void setSSTablesAside(ColumnFamilyStore table, String tag) {
        if (!table.getLiveSSTables().isEmpty()) {
            table.snapshotWithoutMemtable(tag).getDirectories().forEach(SyncUtil::trySyncDir);
            table.discardSSTables(Long.MAX_VALUE);
            LOG.warn("The SSTables of {} may hold deleted rows, and are now the snapshot {}", table.metadata(), tag);
        }
    }
}
