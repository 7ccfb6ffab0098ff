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
 * The class that a pmem memtable configuration names as its {@code class_name}. It is not itself a memtable: the engine
 * validates the parameters when the node starts, and the overlay asks the engine for each memtable. This class only
 * marks a table as belonging to the engine, and stops a node that runs without the overlay from serving such a table.
 */
public final class PmemMemtable {
    private static final String NO_OVERLAY =
            "The pmem engine needs its overlay, without which repair, streaming and cleanup would miss its rows."
                    + " Put the cassandra-patches jar on the class path, before Cassandra's own jar.";

    private PmemMemtable() {}

    /**
     * Called by reflection from Cassandra's {@code MemtableParams} when a schema first names the configuration, in a
     * node or in an offline tool.
     *
     * @param parameters a copy of the configuration's parameters. This method empties the map, because Cassandra
     *     rejects a configuration whose factory leaves any parameter in it.
     */
    public static Memtable.Factory factory(Map<String, String> parameters) {
        boolean commitLog = HeapSettings.asksForCommitLog(parameters);
        boolean diskCopy = HeapSettings.asksForDiskCopy(parameters);
        parameters.clear();
        if (hasOverlay()) {
            return ResidentFactory.of(commitLog, diskCopy);
        }
        if (Keyspace.isInitialized() && DatabaseDescriptor.isDaemonInitialized()) {
            throw new ConfigurationException(NO_OVERLAY, false);
        }
        // The schema is still loading, or this is an offline tool. If this method threw now, Cassandra would only log
        // the error and serve the table from a default memtable. So fail later, when a memtable is created.
        return (lowerBound, metadata, owner) -> {
            throw new ConfigurationException(NO_OVERLAY, false);
        };
    }

    /**
     * Tests for a method that a patch adds to Cassandra. Finding the overlay's own classes would prove nothing: if the
     * overlay comes after Cassandra's jar on the class path, those classes load but no patch takes effect.
     */
    private static boolean hasOverlay() {
        return Stream.of(MemtableParams.class.getMethods())
                .anyMatch(method -> method.getName().equals("definitions"));
    }

    /** A separate class, so that the JVM loads the overlay's types only after {@link #hasOverlay} has returned true. */
    private static final class ResidentFactory implements ResidentMemtable.Factory {
        private final boolean commitLog;
        private final boolean diskCopy;

        private ResidentFactory(boolean commitLog, boolean diskCopy) {
            this.commitLog = commitLog;
            this.diskCopy = diskCopy;
        }

        static Memtable.Factory of(boolean commitLog, boolean diskCopy) {
            return new ResidentFactory(commitLog, diskCopy);
        }

        @Override
        public boolean hasDiskCopy() {
            return diskCopy;
        }

        @Override
        public Memtable create(
                AtomicReference<CommitLogPosition> lowerBound, TableMetadataRef metadata, Memtable.Owner owner) {
            return Hooks.engine().createMemtable((ColumnFamilyStore) owner, this, lowerBound);
        }

        /** Cassandra refuses {@code cdc = true} for a table whose factory returns true here. */
        @Override
        public boolean writesShouldSkipCommitLog() {
            return !commitLog;
        }
    }
}
