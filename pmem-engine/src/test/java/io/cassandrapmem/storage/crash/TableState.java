package io.cassandrapmem.storage.crash;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Everything that can be read from one generation. The crash history tracks each generation as one lane, whose state
 * must match as a whole. So a crash that leaves a partial TRUNCATE, or rows with the wrong schema, matches no allowed
 * state.
 *
 * @param columns the columns of the table's description in the catalogue, including dropped columns
 * @param partitions the digest of each partition that a read finds not empty
 * @param lastViewRecord the highest number in the view log, or -1 if there is none. A view record commits together with
 *     its base row.
 */
record TableState(TableId id, Set<String> columns, Map<DecoratedKey, String> partitions, long lastViewRecord) {
    static TableState empty(TableMetadata table) {
        Set<String> columns = new HashSet<>();
        table.columns().forEach(column -> columns.add(column.name.toString()));
        table.droppedColumns.values().forEach(dropped -> columns.add(dropped.column.name + "@" + dropped.droppedTime));
        return new TableState(table.id, columns, Map.of(), -1);
    }

    /**
     * Returns this state with one partition's digest replaced. A null digest means that the partition reads as empty.
     */
    TableState with(DecoratedKey key, String digest) {
        Map<DecoratedKey, String> next = new HashMap<>(partitions);
        next.compute(key, (same, old) -> digest);
        return new TableState(id, columns, next, lastViewRecord);
    }

    TableState withLastViewRecord(long number) {
        return new TableState(id, columns, partitions, number);
    }
}
