package io.cassandrapmem.storage.crash;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;

/**
 * All that one generation answers. A generation is one lane of the history, so a crash that leaves a part of a TRUNCATE, or
 * rows beside the wrong schema, matches no state.
 *
 * @param columns those of the stored description, dropped ones too
 * @param partitions the digest of each that has something to show
 * @param lastViewRecord the highest number in the view log, which commits with its base row
 */
record TableState(TableId id, Set<String> columns, Map<DecoratedKey, String> partitions, long lastViewRecord) {
    static TableState empty(TableMetadata table) {
        Set<String> columns = new HashSet<>();
        table.columns().forEach(column -> columns.add(column.name.toString()));
        table.droppedColumns.values().forEach(dropped -> columns.add(dropped.column.name + "@" + dropped.droppedTime));
        return new TableState(table.id, columns, Map.of(), -1);
    }

    /** A null digest is a partition with nothing to show. */
    TableState with(DecoratedKey key, String digest) {
        Map<DecoratedKey, String> next = new HashMap<>(partitions);
        next.compute(key, (same, old) -> digest);
        return new TableState(id, columns, next, lastViewRecord);
    }

    TableState withLastViewRecord(long number) {
        return new TableState(id, columns, partitions, number);
    }
}
