package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Fragment.cql;

import io.cassandrapmem.system.differential.Table.Column;
import io.cassandrapmem.system.differential.Table.Key;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A table with an index on every kind of column, or with a view. Columns have few values, so most searches find rows.
 */
final class IndexedTable {
    enum Kind {
        SAI,
        /**
         * A table whose indexes are all created before its first row. If a static row is dead, stock's SAI numbers an
         * SSTable's rows differently in a flush and in a later build, and then misses rows.
         */
        STATIC_SAI,
        LEGACY,
        VIEW;

        boolean isSai() {
            return this == SAI || this == STATIC_SAI;
        }
    }

    final Kind kind;
    final Table table;
    private final Dice dice;
    private final Reads reads;
    private final Relations relations;

    IndexedTable(Kind kind, Dice dice) {
        this.kind = kind;
        this.dice = dice;
        List<Key> partitionKey = List.of(new Key("p0", few(Scalar.INT), false), new Key("p1", few(Scalar.TEXT), false));
        List<Key> clustering = List.of(
                new Key("c0", Domain.sequence(Scalar.INT, 1500), false), new Key("c1", few(Scalar.TIMESTAMP), true));
        List<Column> columns = new ArrayList<>(List.of(new Column("v0", Scalar.BLOB, false)));
        Stream.of(
                        Scalar.INT,
                        Scalar.TEXT,
                        Scalar.BIGINT,
                        Scalar.DECIMAL,
                        Scalar.VARINT,
                        Scalar.INET,
                        Scalar.DOUBLE,
                        Scalar.TIMEUUID,
                        Scalar.BOOLEAN)
                .forEach(type -> columns.add(new Column("v" + columns.size(), new Type.Among(few(type)), false)));
        columns.add(new Column("a_set", new Type.SetOf(few(Scalar.INT)), false));
        columns.add(new Column("a_list", new Type.ListOf(few(Scalar.TEXT)), false));
        columns.add(new Column("a_map", new Type.MapOf(few(Scalar.INT), new Type.Among(few(Scalar.TEXT))), false));
        columns.add(new Column(
                "a_frozen", new Type.Among(few(new Type.Frozen(new Type.ListOf(few(Scalar.INT))))), false));
        if (kind == Kind.STATIC_SAI || kind == Kind.LEGACY) {
            columns.add(new Column("a_static", new Type.Among(few(Scalar.INT)), true));
        }
        List<List<ByteBuffer>> partitions = Stream.generate(() -> partitionKey.stream()
                        .map(key -> key.domain().value(dice))
                        .toList())
                .limit(8)
                .distinct()
                .toList();
        this.table = new Table(
                kind.name().toLowerCase(Locale.ROOT),
                Table.Kind.PLAIN,
                partitionKey,
                partitions,
                clustering,
                columns,
                new ArrayList<>());
        this.reads = new Reads(table, dice);
        this.relations = new Relations(table, dice);
    }

    private Domain few(Type type) {
        // Uses short numbers: in an SSTable, stock's SAI misses numbers that are longer than its index terms.
        return type == Scalar.VARINT || type == Scalar.DECIMAL
                ? Domain.sequence((Scalar) type, 5)
                : Domain.of(type, 5, dice).withoutEmpty();
    }

    /** Returns the target of each index or view, keyed by the suffix that its name adds to the table's name. */
    Map<String, String> targets() {
        Map<String, String> targets =
                new LinkedHashMap<>(Map.of("keys", "KEYS(a_map)", "entries", "ENTRIES(a_map)", "p0", "p0", "c1", "c1"));
        table.columns().stream().skip(1).forEach(column -> targets.put(column.name(), column.name()));
        targets.put("a_frozen", "FULL(a_frozen)");
        if (kind == Kind.STATIC_SAI) {
            targets.keySet().retainAll(List.of("a_static", "v1", "c1"));
        }
        return kind == Kind.VIEW ? Map.of("view", "v1") : targets;
    }

    Step create(String name) {
        String options =
                name.equals("v2") ? " WITH OPTIONS = {'case_sensitive': false, 'normalize': true, 'ascii': true}" : "";
        return new Step.TableChange(
                switch (kind) {
                    case SAI, STATIC_SAI ->
                        cql(
                                "CREATE INDEX $table_%s ON $table (%s) USING 'sai'%s",
                                name, targets().get(name), options);
                    case LEGACY ->
                        cql(
                                "CREATE INDEX $table_%s ON $table (%s) USING 'legacy_local_table'",
                                name, targets().get(name));
                    case VIEW -> cql("""
                    CREATE MATERIALIZED VIEW $table_view AS SELECT * FROM $table
                    WHERE v1 IS NOT NULL AND p0 IS NOT NULL AND p1 IS NOT NULL AND c0 IS NOT NULL AND c1 IS NOT NULL
                    PRIMARY KEY (v1, p0, p1, c0, c1) WITH memtable = '$memtable'""");
                });
    }

    Step drop(String name) {
        return new Step.TableChange(cql("DROP %s $table_%s", kind == Kind.VIEW ? "MATERIALIZED VIEW" : "INDEX", name));
    }

    Fragment search() {
        if (kind == Kind.VIEW) {
            return dice.oneIn(4)
                    ? cql("SELECT * FROM $table_view")
                    : cql(
                            "SELECT * FROM $table_view WHERE v1 = %s",
                            table.columns().get(1).type().value(dice));
        }
        List<Column> searchable = table.columns().stream()
                .filter(column -> targets().containsKey(column.name()))
                .toList();
        List<Fragment> filters =
                new ArrayList<>(dice.some(searchable, dice.oneOf(1, 1, Math.min(3, searchable.size()))).stream()
                        .map(this::indexed)
                        .toList());
        if (dice.oneIn(5)) {
            Key key = dice.oneOf(table.partitionKey().get(0), table.clustering().get(1));
            Fragment onKey = kind.isSai()
                    ? relations.filter(key)
                    : cql("%s = %s", key, key.domain().value(dice));
            return reads.searched(dice.oneIn(2) ? List.of(onKey) : Relations.and(filters, List.of(onKey)), false);
        }
        return reads.searched(filters, true);
    }

    /** A relation that the column's index can serve. */
    private Fragment indexed(Column column) {
        boolean hasRanges = kind.isSai() && !List.of("v2", "v9", "a_frozen").contains(column.name());
        return hasRanges || column.type().isMultiCell()
                ? relations.filter(column)
                : cql("%s = %s", column, column.type().value(dice));
    }
}
