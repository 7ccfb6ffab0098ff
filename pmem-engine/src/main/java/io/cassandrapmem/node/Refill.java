package io.cassandrapmem.node;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.memtable.Residency;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.concurrent.ScheduledExecutors;
import org.apache.cassandra.config.CassandraRelevantProperties;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.SyncUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a node whose heap was {@linkplain HeapReset reset} from answering as if it were whole. From the reset until the
 * operator lets it join, it starts only out of service.
 */
final class Refill {
    static final String OUT_OF_SERVICE = "-Dcassandra.join_ring=false -Dcassandra.start_native_transport=false";
    /** For a node that has no replicas to be refilled from. */
    static final String SERVE_INCOMPLETE = "cassandrapmem.serve_incomplete";

    private static final Logger LOG = LoggerFactory.getLogger(Refill.class);

    private final String name;
    private final HeapRecords records;

    Refill(String name, HeapRecords records) {
        this.name = name;
        this.records = records;
    }

    void requireOutOfService() {
        // Out of the ring, a node still answers its own clients from its own rows.
        boolean outOfService = !CassandraRelevantProperties.JOIN_RING.getBoolean()
                && CassandraRelevantProperties.START_NATIVE_TRANSPORT.isPresent()
                && !CassandraRelevantProperties.START_NATIVE_TRANSPORT.getBoolean();
        if (records.awaitsRefill() && !outOfService && !Boolean.getBoolean(SERVE_INCOMPLETE)) {
            throw new HeapException("its heap was reset, and the node would answer reads without the rows it has lost."
                    + " Start it with " + OUT_OF_SERVICE
                    + ", then run `nodetool repair --full KEYSPACE` and `pmemtool join`."
                    + " If there are no replicas, start it with -D" + SERVE_INCOMPLETE + "=true.");
        }
    }

    /** The tables must be open, and neither serving nor compacting yet. */
    void begin() {
        if (records.hasSSTablesFromBeforeReset()) {
            String tag = HeapReset.tag();
            ColumnFamilyStore.all().forEach(table -> setSSTablesAside(table, tag));
            records.sstablesSetAside();
        }
        if (records.awaitsRefill()) {
            LOG.warn("The heap of memtable configuration '{}' was reset: its tables lack rows until repaired", name);
            endOnceJoined();
        }
    }

    /** They may hold rows whose tombstones were in the heap and are long purged elsewhere. A repair would spread those. */
    private void setSSTablesAside(ColumnFamilyStore table, String tag) {
        if (table.metadata().params.memtable.configurationKey().equals(name)
                && Residency.isPossible(table.metadata())
                && !table.getLiveSSTables().isEmpty()) {
            table.snapshotWithoutMemtable(tag).getDirectories().forEach(SyncUtil::trySyncDir);
            table.discardSSTables(Long.MAX_VALUE);
            LOG.warn("The SSTables of {} may hold deleted rows, and are now the snapshot {}", table.metadata(), tag);
        }
    }

    /** Cassandra announces the joining of every node but its own. */
    @SuppressWarnings("FutureReturnValueIgnored") // The executor logs a failure.
    private void endOnceJoined() {
        if (StorageService.instance.isNormal()) {
            records.refilled();
        } else {
            ScheduledExecutors.optionalTasks.schedule(this::endOnceJoined, 200, TimeUnit.MILLISECONDS);
        }
    }
}
