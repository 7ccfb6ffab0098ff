package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Fragment.cql;

import io.cassandrapmem.system.differential.Table.Column;
import io.cassandrapmem.system.differential.Table.Kind;
import io.cassandrapmem.system.differential.Type.UserType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Generates an endless random sequence of steps for one table. Generating a schema change also applies the change to
 * the {@link Table}. Not thread-safe.
 */
final class Workload {
    private final Table table;
    private final Dice dice;
    private final Clock clock;
    private final Reads reads;
    private final List<Supplier<Step>> menu = new ArrayList<>();

    Workload(Table table, Dice dice) {
        this(table, dice, true);
    }

    Workload(Table table, Dice dice, boolean timestampsTie) {
        this.table = table;
        this.dice = dice;
        this.clock = new Clock(dice, timestampsTie);
        this.reads = new Reads(table, dice);

        Writes writes = new Writes(table, dice, clock);
        boolean wide = table.wideColumn() >= 0;
        offerWrite(70, writes::single);
        offerWrite(12, writes::batch);
        offerWrite(wide ? 1 : 3, writes::deletePartition);
        offerWrite(wide ? 8 : 3, writes::fill);
        offerWrite(wide ? 4 : 0, writes::riddle);
        offerWrite(table.kind() == Kind.COUNTERS ? 0 : 5, writes::largeValue);
        offerWrite(table.kind() == Kind.CONDITIONAL ? 60 : 0, writes::transaction);
        offerRead(50, reads::onePartition);
        offerRead(8, reads::severalPartitions);
        offerRead(10, reads::scan);
        offerRead(5, reads::distinct);
        offerRead(8, reads::aggregate);
        offerRead(10, reads::filtered);
    }

    Table table() {
        return table;
    }

    List<Step> creation() {
        List<Step> steps = new ArrayList<>();
        table.userTypes().forEach(type -> steps.add(new Step.TypeChange(cql(type.definition()))));
        steps.add(new Step.TableChange(cql(table.definition())));
        return steps;
    }

    /** A read or a write. */
    Step next() {
        return dice.pick(menu).get();
    }

    Step nextWrite() {
        return Stream.generate(this::next)
                .filter(Step.Write.class::isInstance)
                .findFirst()
                .orElseThrow();
    }

    /** A read of one partition whose first page is usually its last. */
    Step nextReadOfOnePartition() {
        return new Step.Read(reads.onePartition(), clock.nowSeconds(), dice.oneOf(2, 1000, 1000, 1000), 8);
    }

    Step read(Fragment query) {
        return new Step.Read(query, clock.nowSeconds(), dice.oneOf(1, 2, 7, 100, 1000), 8);
    }

    Step readEverything() {
        return new Step.Read(reads.everything(), clock.nowSeconds(), 1000, Integer.MAX_VALUE);
    }

    List<Step> readEachPartition() {
        return table.partitions().stream()
                .<Step>map(key -> new Step.Read(reads.whole(key), clock.nowSeconds(), 1000, Integer.MAX_VALUE))
                .toList();
    }

    /**
     * Returns the steps of one schema change or TRUNCATE. These are slow, so the caller asks for few, and varies
     * {@code turn} to cover every kind.
     */
    List<Step> upheaval(int turn) {
        return switch (turn % 7) {
            case 0 -> addColumn();
            case 1, 4 -> dropColumn();
            case 2 -> List.of(new Step.TableChange(cql("TRUNCATE $table")));
            case 3 -> addField();
            case 5 -> dropAndAddColumn();
            default ->
                List.of(new Step.TableChange(cql("DROP TABLE $table")), new Step.TableChange(cql(table.definition())));
        };
    }

    private List<Step> addColumn() {
        if (table.absent().isEmpty()) {
            return List.of();
        }
        Column column = table.absent().remove(table.absent().size() - 1);
        table.columns().add(column);
        return List.of(new Step.TableChange(cql("ALTER TABLE $table ADD %s", column.definition())));
    }

    /**
     * Drops a random column, but never the first, which takes the large values, or a user type that is not frozen,
     * which CQL cannot drop.
     */
    private List<Step> dropColumn() {
        List<Column> droppable = table.columns().stream()
                .skip(1)
                .filter(column -> !(column.type() instanceof UserType))
                .toList();
        if (droppable.isEmpty()) {
            return addColumn();
        }
        Column column = dice.pick(droppable);
        table.columns().remove(column);
        // CQL cannot add a dropped column again if that is a counter or has a user type.
        if (table.kind() != Kind.COUNTERS && column.type().userTypes().findAny().isEmpty()) {
            table.absent().add(column);
        }
        // If the node chose the drop time, it would differ between the two tables, and would hide every later write
        // that has a client timestamp.
        String time = table.hasClientTimestamps() ? " USING TIMESTAMP " + clock.dropTimestamp() : "";
        return List.of(new Step.TableChange(cql("ALTER TABLE $table DROP %s%s", column, time)));
    }

    private List<Step> dropAndAddColumn() {
        List<Step> steps = new ArrayList<>(dropColumn());
        steps.addAll(addColumn());
        return steps;
    }

    /** CQL cannot alter a type that a partition key uses. */
    private List<Step> addField() {
        List<UserType> types = new ArrayList<>(table.userTypes());
        table.partitionKey().forEach(key -> key.domain().type().userTypes().forEach(types::remove));
        if (types.isEmpty()) {
            return addColumn();
        }
        UserType type = dice.pick(types);
        Scalar added = dice.oneOf(Scalar.INT, Scalar.TEXT, Scalar.DECIMAL);
        String field = UserType.field(type.fields().size());
        type.fields().add(added);
        return List.of(new Step.TypeChange(cql("ALTER TYPE %s ADD %s %s", type.name(), field, added.cql())));
    }

    private void offerWrite(int weight, Supplier<Fragment> statement) {
        offer(
                weight,
                () -> new Step.Write(
                        statement.get(), clock.nowSeconds(), table.hasClientTimestamps() ? clock.timestamp() : null));
    }

    private void offerRead(int weight, Supplier<Fragment> statement) {
        offer(weight, () -> read(statement.get()));
    }

    private void offer(int weight, Supplier<Step> step) {
        menu.addAll(Collections.nCopies(weight, step));
    }
}
