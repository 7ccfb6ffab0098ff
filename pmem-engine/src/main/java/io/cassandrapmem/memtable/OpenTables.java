package io.cassandrapmem.memtable;

import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.schema.Schema;

/** Lists tables while the schema may change. {@link ColumnFamilyStore#all} opens each keyspace, and throws if one is being dropped. */
public final class OpenTables {
    private OpenTables() {}

    public static List<ColumnFamilyStore> all() {
        return Schema.instance.getKeyspaces().stream()
                .map(Schema.instance::getKeyspaceInstance)
                .filter(Objects::nonNull)
                .flatMap(keyspace -> keyspace.getColumnFamilyStores().stream())
                .collect(Collectors.toList());
    }
}
