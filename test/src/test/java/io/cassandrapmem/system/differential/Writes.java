package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Fragment.NONE;
import static io.cassandrapmem.system.differential.Fragment.commas;
import static io.cassandrapmem.system.differential.Fragment.cql;
import static io.cassandrapmem.system.differential.Fragment.join;
import static io.cassandrapmem.system.differential.Fragment.where;
import static io.cassandrapmem.system.differential.Relations.and;

import io.cassandrapmem.system.differential.Table.Column;
import io.cassandrapmem.system.differential.Table.Key;
import io.cassandrapmem.system.differential.Table.Kind;
import io.cassandrapmem.system.differential.Type.ListOf;
import io.cassandrapmem.system.differential.Type.MapOf;
import io.cassandrapmem.system.differential.Type.UserType;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Generates random INSERT, UPDATE, DELETE and BATCH statements. */
final class Writes {
    private final Table table;
    private final Dice dice;
    private final Clock clock;
    private final Relations relations;

    Writes(Table table, Dice dice, Clock clock) {
        this.table = table;
        this.dice = dice;
        this.clock = clock;
        this.relations = new Relations(table, dice);
    }

    Fragment single() {
        return single(relations.anyPartition());
    }

    Fragment batch() {
        List<ByteBuffer> partition = relations.anyPartition();
        boolean onePartition = dice.oneIn(2);
        return batch(dice.repeat(2, 8, () -> onePartition ? single(partition) : single()));
    }

    /** Returns one INSERT or UPDATE of a row, or a batch of several in the same partition. */
    Fragment rowsOf(List<ByteBuffer> partition) {
        List<Fragment> rows = dice.repeat(1, 5, () -> upsert(partition, relations.anyClustering()));
        return rows.size() == 1 ? rows.get(0) : batch(rows);
    }

    Fragment deletePartition() {
        return delete(relations.partition(relations.anyPartition()));
    }

    /** Returns a batch that adds many rows to one partition: hundreds of neighbouring rows if the table is wide. */
    Fragment fill() {
        List<ByteBuffer> partition = relations.anyPartition();
        int wide = table.wideColumn();
        if (wide < 0) {
            return batch(dice.repeat(10, 30, () -> upsert(partition, relations.anyClustering())));
        }
        Domain sequence = table.clustering().get(wide).domain();
        List<ByteBuffer> row = new ArrayList<>(relations.anyClustering());
        List<Fragment> inserts = new ArrayList<>();
        int first = dice.below(sequence.size());
        for (int i = dice.between(100, 800); i > 0; i--) {
            row.set(wide, sequence.at(first + i));
            inserts.add(insert(partition, row, dice.some(table.regulars(), 2), NONE));
        }
        return batch(inserts);
    }

    /** Up to hundreds of narrow range tombstones in one partition of a wide table, some of them overlapping. */
    Fragment riddle() {
        int wide = table.wideColumn();
        Key key = table.clustering().get(wide);
        List<Fragment> prefix = and(
                relations.partition(relations.anyPartition()),
                relations.clustering(relations.anyClustering().subList(0, wide)));
        return batch(dice.repeat(30, 200, () -> delete(and(prefix, relations.bounds(key, 10)))));
    }

    /** Writes a value whose size is near, or far above, the size at which the engine changes its layout. */
    Fragment largeValue() {
        int sizeBytes = dice.oneIn(6) ? dice.between(100_000, 1_000_000) : dice.between(3000, 9000);
        return cql(
                "UPDATE $table%s SET %s = %s%s",
                using(true),
                table.columns().get(0),
                ByteBuffer.wrap(dice.bytes(sizeBytes)),
                where(row(relations.anyPartition(), relations.anyClustering())));
    }

    Fragment transaction() {
        List<ByteBuffer> partition = relations.anyPartition();
        return dice.oneIn(4) ? batch(List.of(conditional(partition), single(partition))) : conditional(partition);
    }

    private Fragment conditional(List<ByteBuffer> partition) {
        List<ByteBuffer> clustering = relations.anyClustering();
        List<Fragment> row = row(partition, clustering);
        return switch (dice.below(4)) {
            case 0 -> insert(partition, clustering, dice.some(table.columns(), 4), cql(" IF NOT EXISTS"));
            case 1 -> cql("%s IF %s", delete(row), condition());
            default -> cql("%s IF %s", update(row, columnsOfRow()), condition());
        };
    }

    private Fragment condition() {
        Column column = dice.pick(table.columns());
        return dice.oneOf(
                cql("EXISTS"),
                cql("%s = null", column),
                cql("%s != %s", column, column.type().value(dice)));
    }

    private Fragment single(List<ByteBuffer> partition) {
        List<ByteBuffer> clustering = relations.anyClustering();
        List<Fragment> row = row(partition, clustering);
        return switch (dice.below(20)) {
            case 0, 1 -> deleteCells(row, columnsOfRow());
            case 2 -> delete(dice.oneIn(3) ? and(relations.partition(partition), relations.rows()) : row);
            case 3, 4 ->
                delete(table.clustering().isEmpty() ? row : and(relations.partition(partition), relations.slice()));
            case 5, 6 -> table.statics().isEmpty() ? upsert(partition, clustering) : writeStatics(partition);
            case 7 -> update(and(relations.partition(partition), relations.rows()), columnsOfRow());
            default -> upsert(partition, clustering);
        };
    }

    private Fragment upsert(List<ByteBuffer> partition, List<ByteBuffer> clustering) {
        if (table.kind() == Kind.COUNTERS || dice.oneIn(2)) {
            return update(row(partition, clustering), columnsOfRow());
        }
        return insert(partition, clustering, dice.oneIn(10) ? List.of() : dice.some(table.columns(), 8), NONE);
    }

    private Fragment writeStatics(List<ByteBuffer> partition) {
        List<Column> columns = dice.some(table.statics(), 2);
        List<Fragment> key = relations.partition(partition);
        return dice.oneIn(4) ? deleteCells(key, columns) : update(key, columns);
    }

    private Fragment insert(
            List<ByteBuffer> partition, List<ByteBuffer> clustering, List<Column> columns, Fragment condition) {
        List<Object> names = new ArrayList<>(table.primaryKey());
        names.addAll(columns);
        List<ByteBuffer> values = new ArrayList<>(partition);
        values.addAll(clustering);
        columns.forEach(column -> values.add(valueOrNull(column.type())));
        return cql(
                "INSERT INTO $table (%s) VALUES (%s)%s%s",
                commas(names), commas(values), condition, using(table.hasExpiringMarkers()));
    }

    private Fragment update(List<Fragment> rows, List<Column> columns) {
        Fragment assignments = commas(columns.stream().map(this::assignment).toList());
        return cql("UPDATE $table%s SET %s%s", using(true), assignments, where(rows));
    }

    private Fragment delete(List<Fragment> rows) {
        return cql("DELETE FROM $table%s%s", using(false), where(rows));
    }

    private Fragment deleteCells(List<Fragment> row, List<Column> columns) {
        if (table.kind() == Kind.COUNTERS) {
            // Counter cells are updated instead. A counter's tombstone wins over every increment until a wider deletion
            // removes the tombstone, and stock does that only at a flush.
            return update(row, columns);
        }
        Fragment cells = commas(columns.stream()
                .map(column -> column.type().isMultiCell() && dice.oneIn(2) ? element(column) : column)
                .toList());
        return cql("DELETE %s FROM $table%s%s", cells, using(false), where(row));
    }

    private Fragment assignment(Column column) {
        Type type = column.type();
        if (type == Scalar.COUNTER) {
            return cql("%s = %s + %s", column, column, type.value(dice));
        }
        if (!type.isMultiCell() || dice.oneIn(4)) {
            return cql("%s = %s", column, valueOrNull(type));
        }
        if (type instanceof UserType user) {
            int field = dice.below(user.fields().size());
            return cql(
                    "%s.%s = %s",
                    column, UserType.field(field), valueOrNull(user.fields().get(field)));
        }
        Type.Collection collection = (Type.Collection) type;
        int choice = dice.below(8);
        if (choice < 2) {
            return cql("%s = %s - %s", column, column, collection.someMembers(dice));
        } else if (choice < 4 && type instanceof MapOf map) {
            return cql("%s = %s", element(column), valueOrNull(map.mapped()));
        } else if (choice == 2 && type instanceof ListOf) {
            return cql("%s = %s", element(column), collection.members().value(dice));
        } else if (choice < 5 && type instanceof ListOf) {
            return cql("%s = %s + %s", column, type.value(dice), column);
        }
        return cql("%s = %s + %s", column, column, type.value(dice));
    }

    private Fragment element(Column column) {
        if (column.type() instanceof UserType user) {
            return cql("%s.%s", column, UserType.field(dice.below(user.fields().size())));
        }
        Type.Collection collection = (Type.Collection) column.type();
        return cql(
                "%s[%s]",
                column,
                collection instanceof ListOf
                        ? dice.below(2)
                        : collection.members().value(dice));
    }

    /**
     * Picks columns that include a regular column, because CQL refuses to name a row and change only static columns.
     */
    private List<Column> columnsOfRow() {
        List<Column> columns = new ArrayList<>(dice.some(table.regulars(), 3));
        if (dice.oneIn(5)) {
            columns.addAll(dice.some(table.statics(), 1));
        }
        return columns;
    }

    private List<Fragment> row(List<ByteBuffer> partition, List<ByteBuffer> clustering) {
        return and(relations.partition(partition), relations.clustering(clustering));
    }

    private ByteBuffer valueOrNull(Type type) {
        return dice.oneIn(10) ? null : type.value(dice);
    }

    private Fragment using(boolean mayExpire) {
        List<Fragment> options = new ArrayList<>();
        if (table.hasClientTimestamps() && dice.oneIn(3)) {
            options.add(cql("TIMESTAMP %s", clock.timestamp()));
        }
        if (mayExpire && table.kind() != Kind.COUNTERS && dice.oneIn(4)) {
            options.add(cql("TTL %s", clock.ttlSeconds()));
        }
        return options.isEmpty() ? NONE : cql(" USING %s", join(" AND ", options));
    }

    private Fragment batch(List<Fragment> statements) {
        String kind = table.kind() == Kind.COUNTERS ? "COUNTER " : dice.oneOf("", "UNLOGGED ");
        return cql("BEGIN %sBATCH %s; APPLY BATCH", kind, join("; ", statements));
    }
}
