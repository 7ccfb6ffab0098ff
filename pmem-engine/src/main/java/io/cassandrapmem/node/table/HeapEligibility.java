package io.cassandrapmem.node.table;

import io.cassandrapmem.node.index.HeapIndex;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.storage.format.Keys;
import java.util.Optional;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.schema.SchemaConstants;
import org.apache.cassandra.schema.TableMetadata;

/** Whether a table's rows can be in a heap. One that cannot is an ordinary table in SSTables, whatever its schema asks for. */
public final class HeapEligibility {
    private HeapEligibility() {}

    public static boolean isAskedFor(TableMetadata table) {
        return table.params.memtable.factory() instanceof ResidentMemtable.Factory;
    }

    public static boolean isPossible(TableMetadata table) {
        return isAskedFor(table) && obstacle(table).isEmpty();
    }

    /** Why the table is kept in SSTables. */
    public static Optional<String> obstacle(TableMetadata table) {
        if (SchemaConstants.isSystemKeyspace(table.keyspace)) {
            return Optional.of("it is in a system keyspace");
        }
        if (table.isIndex()) {
            return Optional.of("it is an index");
        }

        if (DatabaseDescriptor.isIncrementalBackupsEnabled() && table.params.incrementalBackups) {
            return Optional.of(
                    "incremental_backups is on, and copies only what is flushed; turn it off for the node or the table");
        }
        return HeapIndex.obstacle(table).or(() -> Keys.unsupported(table));
    }
}
