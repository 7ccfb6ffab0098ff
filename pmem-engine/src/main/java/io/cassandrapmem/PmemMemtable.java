package io.cassandrapmem;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.overlay.Hooks;
import io.cassandrapmem.overlay.ResidentMemtable;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableMetadataRef;

/**
 * The {@code class_name} of a pmem memtable configuration. The overlay validates the parameters at start and has the engine make
 * the memtables; this class only marks a table as the engine's, and catches a node that runs without the overlay.
 */
public final class PmemMemtable {
    private static final String NO_OVERLAY =
            "The pmem engine needs its overlay, without which repair, streaming and cleanup would miss its rows."
                    + " Put the cassandra-patches jar on the class path, before Cassandra's own jar.";

    private PmemMemtable() {}

    /** Called by Cassandra, also in offline tools. */
    public static Memtable.Factory factory(Map<String, String> parameters) {
        boolean commitLog = HeapSettings.asksForCommitLog(parameters);
        parameters.clear();
        if (hasOverlay()) {
            return Resident.of(commitLog);
        }
        if (Keyspace.isInitialized() && DatabaseDescriptor.isDaemonInitialized()) {
            throw new ConfigurationException(NO_OVERLAY, false);
        }
        // While the schema loads, Cassandra answers an exception from
        // here by serving the table from a default memtable.
        return (lowerBound, metadata, owner) -> {
            throw new ConfigurationException(NO_OVERLAY, false);
        };
    }

    /** By a patched member, because an overlay that comes after Cassandra on the class path is there and does nothing. */
    private static boolean hasOverlay() {
        return Stream.of(MemtableParams.class.getMethods())
                .anyMatch(method -> method.getName().equals("definitions"));
    }

    /** A class of its own, so that the overlay's types are loaded only once it is known to be there. */
    private static final class Resident implements ResidentMemtable.Factory {
        private final boolean commitLog;

        private Resident(boolean commitLog) {
            this.commitLog = commitLog;
        }

        static Memtable.Factory of(boolean commitLog) {
            return new Resident(commitLog);
        }

        @Override
        public Memtable create(
                AtomicReference<CommitLogPosition> lowerBound, TableMetadataRef metadata, Memtable.Owner owner) {
            return Hooks.engine().createMemtable((ColumnFamilyStore) owner, this, lowerBound);
        }

        /** If so, Cassandra refuses {@code cdc = true}. */
        @Override
        public boolean writesShouldSkipCommitLog() {
            return !commitLog;
        }
    }
}
