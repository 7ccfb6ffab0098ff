package io.cassandrapmem.node.table;

import io.cassandrapmem.node.index.HeapIndex;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.storage.format.Keys;
import java.util.Optional;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.schema.SchemaConstants;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Decides whether a table's rows can be stored in a heap. A table that is not eligible is an ordinary table in
 * SSTables, whichever memtable its schema asks for.
 */
public final class HeapEligibility {
    private HeapEligibility() {}

    /** Whether the table's schema names a memtable configuration of this engine. */
    public static boolean isAskedFor(TableMetadata table) {
        return table.params.memtable.factory() instanceof ResidentMemtable.Factory;
    }

    /** Whether the table's memtable configuration is one of this engine's, and has {@code disk_copy: true}. */
    public static boolean asksForDiskCopy(TableMetadata table) {
        return isAskedFor(table) && ((ResidentMemtable.Factory) table.params.memtable.factory()).hasDiskCopy();
    }

    /** Whether the schema asks for a heap as the only place of the rows, and there is no {@link #obstacle}. */
    public static boolean isEligible(TableMetadata table) {
        return isAskedFor(table) && !asksForDiskCopy(table) && obstacle(table).isEmpty();
    }

    /** Whether the schema asks for deltas and a hot copy, and there is no {@link #obstacle}. */
    public static boolean isTiered(TableMetadata table) {
        return asksForDiskCopy(table) && obstacle(table).isEmpty();
    }

    /** Returns the reason why the table must be kept in SSTables, or empty if a heap can hold the table. */
    public static Optional<String> obstacle(TableMetadata table) {
        if (SchemaConstants.isSystemKeyspace(table.keyspace)) {
            return Optional.of("it is in a system keyspace");
        }
        if (table.isIndex()) {
            return Optional.of("it is an index");
        }

        if (DatabaseDescriptor.isIncrementalBackupsEnabled()
                && table.params.incrementalBackups
                && !asksForDiskCopy(table)) {
            return Optional.of(
                    "incremental_backups is on, and copies only what is flushed; set `disk_copy: true`, or turn it off for"
                            + " the node or the table");
        }
        return HeapIndex.obstacle(table).or(() -> Keys.unsupported(table));
    }
}
