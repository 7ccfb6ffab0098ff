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
 * Keeps a node whose heap was {@linkplain HeapReset reset} from answering reads as if it still had all its rows. After
 * the reset, the node may start only out of service (outside the ring, and closed to clients) until the {@link
 * Refiller} joins the ring. The node joins only after the heap's tables have been repaired, unless the operator
 * overrides that.
 *
 * <p>The first start after a reset lists the tables that have lost rows. A table is durably removed from that list when
 * it has been restored or repaired.
 *
 * <p>The startup thread, and then the review and refill threads, change the list, under this object's monitor. They
 * write the list to the file first, and then publish it in {@link #lacking}, which JMX and metrics threads read without
 * the monitor.
 */
final class Refill {
    static final String OUT_OF_SERVICE = "-Dcassandra.join_ring=false -Dcassandra.start_native_transport=false";
    /** The system property that lets a node serve without its lost rows, for a node that has no other replicas. */
    static final String SERVE_INCOMPLETE = "cassandrapmem.serve_incomplete";

    /** The system property that stands for {@code when_lost: refill} in one start. */
    static final String UNATTENDED = "cassandrapmem.refill";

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

    /** @throws ConfigurationException if a refill is pending and the node's options would let it serve requests */
    void requireOutOfService() {
        // A node outside the ring still answers its own clients, so the native transport must be off too.
        boolean outOfService = !CassandraRelevantProperties.JOIN_RING.getBoolean()
                && CassandraRelevantProperties.START_NATIVE_TRANSPORT.isPresent()
                && !CassandraRelevantProperties.START_NATIVE_TRANSPORT.getBoolean();
        if (keepsNodeOutOfService() && !outOfService && !isUnattended()) {
            throw settings.refusal("its heap was reset, and the node would answer reads without the rows it has lost."
                    + " Start it with " + OUT_OF_SERVICE
                    + ", then run `pmemtool refill`, or `nodetool repair --full KEYSPACE` and `pmemtool join`."
                    + " If there are no replicas, start it with -D" + SERVE_INCOMPLETE + "=true.");
        }
    }

    boolean keepsNodeOutOfService() {
        return isPending() && !Boolean.getBoolean(SERVE_INCOMPLETE);
    }

    boolean isUnattended() {
        return isUnattended(settings);
    }

    static boolean isUnattended(HeapSettings settings) {
        return settings.whenLost == HeapSettings.WhenLost.REFILL || Boolean.getBoolean(UNATTENDED);
    }

    /** Returns whether this start will move the table's SSTables to a snapshot, unless they are a restored backup. */
    boolean wouldSetAside(PmemTable table) {
        return records.hasSSTablesFromBeforeReset() && table.heapName().equals(settings.name);
    }

    /**
     * Determines and records which tables lack rows. Must be called after the schema is loaded. If a restore has
     * replaced all those tables, the refill ends.
     *
     * @param restored the tables whose folders a restore has replaced since the last run
     * @throws ConfigurationException if the refill is still pending and the node's options would let it serve requests
     */
    synchronized void findTablesLackingRows(Set<PmemTable> restored) {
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

    /**
     * On the first start after a reset, moves the SSTables of the tables that lack rows to a snapshot. The tables must
     * be open, and must not be serving requests or compacting yet.
     */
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

    /**
     * Removes the tables that have been fully repaired from the list, and ends the refill once the node has joined the
     * ring. Called periodically, because Cassandra sends no notification of either event.
     */
    synchronized void review() {
        if (!records.awaitsRefill()) {
            recordReplication();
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

    /** A start must decide whether to reset a lost heap before it has the schema or the ring, and so needs a record. */
    private void recordReplication() {
        if (StorageService.instance.isNormal()) {
            records.setReplicated(StorageService.instance.getTokenMetadata().getSizeOfAllEndpoints() > 1
                    && tables.inUse().stream()
                            .filter(table -> table.heapName().equals(settings.name))
                            .flatMap(table -> table.bound().stream())
                            .allMatch(cfs ->
                                    cfs.keyspace.getReplicationStrategy().getReplicationFactor().fullReplicas > 1));
        }
    }

    boolean isPending() {
        return records.awaitsRefill();
    }

    /** Returns the tables that lack rows and still need a repair with other replicas, as {@code keyspace.table}. */
    List<String> tablesToRepair() {
        return lackingTables().stream()
                .filter(FullRepairs::areDue)
                .map(cfs -> cfs.metadata().toString())
                .sorted()
                .collect(Collectors.toList());
    }

    List<ColumnFamilyStore> lackingTables() {
        return lacking.stream()
                .map(tables::of)
                .filter(PmemTable::isOpen)
                .map(PmemTable::cfs)
                .collect(Collectors.toList());
    }

    /**
     * Returns the tables of this heap, including tables that were altered to another memtable but had not left the heap
     * yet.
     */
    private Set<TableId> tablesOfHeap() {
        return Schema.instance.distributedKeyspaces().stream()
                .flatMap(keyspace -> Streams.stream(keyspace.tablesAndViews()))
                .filter(table -> (table.params.memtable.configurationKey().equals(settings.name)
                                && HeapEligibility.isEligible(table))
                        || tables.of(table.id).heapName().equals(settings.name))
                .map(table -> table.id)
                .collect(Collectors.toSet());
    }

    /**
     * Moves a table's SSTables to a snapshot. The SSTables may hold deleted rows whose tombstones were in the lost heap
     * and have long been purged on the other replicas. A repair would spread those rows to the other replicas.
     */
    private static void setSSTablesAside(ColumnFamilyStore table, String tag) {
        if (!table.getLiveSSTables().isEmpty()) {
            table.snapshotWithoutMemtable(tag).getDirectories().forEach(SyncUtil::trySyncDir);
            table.discardSSTables(Long.MAX_VALUE);
            LOG.warn("The SSTables of {} may hold deleted rows, and are now the snapshot {}", table.metadata(), tag);
        }
    }
}
