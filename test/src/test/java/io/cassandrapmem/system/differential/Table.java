package io.cassandrapmem.system.differential;

import static java.util.stream.Collectors.joining;

import io.cassandrapmem.system.differential.Type.UserType;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.Stream;

/**
 * The current schema of both tables of {@link Twins}. ALTER moves columns between {@code columns} and {@code absent},
 * so those lists are mutable. Not thread-safe.
 *
 * @param partitions the partition keys in use, each with a value for every column of {@code partitionKey}
 */
record Table(
        String name,
        Kind kind,
        List<Key> partitionKey,
        List<List<ByteBuffer>> partitions,
        List<Key> clustering,
        List<Column> columns,
        List<Column> absent) {

    enum Kind {
        /** The client picks the timestamps. */
        PLAIN,
        /** Takes lightweight transactions, whose timestamps are the node's ballots. */
        CONDITIONAL,
        /** Has counters. The node picks the timestamps, because counters merge predictably only if timestamps rise. */
        COUNTERS
    }

    record Key(String name, Domain domain, boolean descending) {
        @Override
        public String toString() {
            return name;
        }
    }

    record Column(String name, Type type, boolean isStatic) {
        String definition() {
            return name + " " + type.cql() + (isStatic ? " STATIC" : "");
        }

        @Override
        public String toString() {
            return name;
        }
    }

    /**
     * Whether an INSERT may have a TTL. If so, every read must select all columns. Cassandra skips an unselected cell
     * that is older than its row's liveness marker, if both are in the same memtable or SSTable. So once the marker
     * expires, whether stock shows the row depends on when stock flushed.
     */
    boolean hasExpiringMarkers() {
        return kind == Kind.PLAIN && name.matches(".*[13579]");
    }

    boolean hasClientTimestamps() {
        return kind == Kind.PLAIN;
    }

    /** The position of the clustering column with thousands of values, or -1. */
    int wideColumn() {
        return clustering.stream()
                .map(key -> key.domain().size() > 1000)
                .toList()
                .indexOf(true);
    }

    List<Key> primaryKey() {
        return Stream.concat(partitionKey.stream(), clustering.stream()).toList();
    }

    List<Column> statics() {
        return columns.stream().filter(Column::isStatic).toList();
    }

    List<Column> regulars() {
        return columns.stream().filter(column -> !column.isStatic()).toList();
    }

    List<UserType> userTypes() {
        return Stream.concat(
                        primaryKey().stream().map(key -> key.domain().type()),
                        Stream.concat(columns.stream(), absent.stream()).map(Column::type))
                .flatMap(Type::userTypes)
                .toList();
    }

    String definition() {
        String definitions = Stream.concat(
                        primaryKey().stream()
                                .map(key -> key + " " + key.domain().type().cql()),
                        columns.stream().map(Column::definition))
                .collect(joining(", "));
        String key = "(" + Fragment.commas(partitionKey) + ")"
                + clustering.stream().map(column -> ", " + column).collect(joining());
        String order = clustering.isEmpty() ? "" : " AND CLUSTERING ORDER BY (" + order(false) + ")";
        return "CREATE TABLE $table (%s, PRIMARY KEY (%s)) WITH memtable = '$memtable'%s"
                .formatted(definitions, key, order);
    }

    String order(boolean reversed) {
        return clustering.stream()
                .map(key -> key + (key.descending() == reversed ? " ASC" : " DESC"))
                .collect(joining(", "));
    }
}
