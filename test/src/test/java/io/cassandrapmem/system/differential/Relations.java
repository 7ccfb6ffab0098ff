package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Fragment.commas;
import static io.cassandrapmem.system.differential.Fragment.cql;

import io.cassandrapmem.system.differential.Table.Column;
import io.cassandrapmem.system.differential.Table.Key;
import io.cassandrapmem.system.differential.Type.MapOf;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Generates random parts of WHERE clauses. */
final class Relations {
    private final Table table;
    private final Dice dice;

    Relations(Table table, Dice dice) {
        this.table = table;
        this.dice = dice;
    }

    static List<Fragment> and(List<Fragment> first, List<Fragment> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }

    List<ByteBuffer> anyPartition() {
        return dice.pick(table.partitions());
    }

    /** Favours the first values of each column, so that rows share prefixes however many columns there are. */
    List<ByteBuffer> anyClustering() {
        return table.clustering().stream()
                .map(key -> key.domain().size() <= 5 && dice.oneIn(2)
                        ? key.domain().at(0)
                        : key.domain().value(dice))
                .toList();
    }

    List<Fragment> partition(List<ByteBuffer> key) {
        return equalities(table.partitionKey(), key);
    }

    /** Returns equality relations for a whole clustering, or for a prefix of a clustering. */
    List<Fragment> clustering(List<ByteBuffer> values) {
        return equalities(table.clustering(), values);
    }

    /** Returns relations that select the given partition and, through IN on the last key column, perhaps others. */
    List<Fragment> partitions(List<ByteBuffer> key) {
        return withLastIn(table.partitionKey(), key);
    }

    List<Fragment> rows() {
        return withLastIn(table.clustering(), anyClustering());
    }

    List<Fragment> rowsByTuples() {
        if (table.clustering().isEmpty()) {
            return List.of();
        }
        int length = dice.between(1, table.clustering().size());
        List<Fragment> tuples =
                dice.repeat(1, 5, () -> cql("(%s)", commas(anyClustering().subList(0, length))));
        return List.of(cql("(%s) IN (%s)", commas(table.clustering().subList(0, length)), commas(tuples)));
    }

    /** A range of rows: a prefix, perhaps with bounds on the next column or on the next several. */
    List<Fragment> slice() {
        List<Key> keys = table.clustering();
        if (keys.isEmpty()) {
            return List.of();
        }
        List<ByteBuffer> row = anyClustering();
        int column = dice.below(keys.size());
        if (dice.oneIn(6)) {
            return clustering(row.subList(0, column + 1));
        }
        List<Fragment> bounds = dice.oneIn(4)
                ? List.of(tupleBound(column, ">"), tupleBound(column, "<"))
                : bounds(keys.get(column), dice.oneOf(3, 30, 600));
        return and(clustering(row.subList(0, column)), dice.oneIn(4) ? List.of(dice.pick(bounds)) : bounds);
    }

    /**
     * Returns a lower and an upper bound. In a {@link Domain#sequence}, they are at most {@code mostValues} values
     * apart.
     */
    List<Fragment> bounds(Key key, int mostValues) {
        int start = dice.below(key.domain().size());
        int end = start + dice.below(mostValues + 1);
        return List.of(
                cql("%s %s %s", key, orEqual(">"), key.domain().at(start)),
                cql("%s %s %s", key, orEqual("<"), key.domain().at(end)));
    }

    List<Fragment> tokenRange() {
        return dice.some(List.of(">", "<"), 2).stream()
                .map(operator -> cql(
                        "token(%s) %s %s",
                        commas(table.partitionKey()),
                        orEqual(operator),
                        dice.oneIn(2)
                                ? cql("token(%s)", commas(anyPartition()))
                                : dice.oneOf(dice.anyLong(), dice.anyLong(), Long.MIN_VALUE, Long.MAX_VALUE)))
                .toList();
    }

    /** A relation that needs ALLOW FILTERING, or an index on its column. */
    Fragment filter(Column column) {
        Type type = column.type();
        if (type instanceof MapOf map) {
            ByteBuffer key = map.members().value(dice);
            return dice.oneOf(
                    cql("%s CONTAINS KEY %s", column, key),
                    cql("%s CONTAINS %s", column, map.mapped().value(dice)),
                    cql("%s[%s] = %s", column, key, map.mapped().value(dice)));
        }
        if (type instanceof Type.Collection collection) {
            return cql("%s CONTAINS %s", column, collection.members().value(dice));
        }
        String operator = type == Scalar.DURATION ? "=" : dice.oneOf("=", orEqual("<"), orEqual(">"));
        return cql("%s %s %s", column, operator, type.value(dice));
    }

    Fragment filter(Key key) {
        return cql(
                "%s %s %s",
                key, dice.oneOf("=", orEqual("<"), orEqual(">")), key.domain().value(dice));
    }

    private Fragment tupleBound(int firstColumn, String operator) {
        int end = dice.between(firstColumn + 1, table.clustering().size());
        return cql(
                "(%s) %s (%s)",
                commas(table.clustering().subList(firstColumn, end)),
                orEqual(operator),
                commas(anyClustering().subList(firstColumn, end)));
    }

    private String orEqual(String operator) {
        return dice.oneIn(2) ? operator : operator + "=";
    }

    private List<Fragment> withLastIn(List<Key> keys, List<ByteBuffer> values) {
        List<Fragment> relations = new ArrayList<>(equalities(keys, values));
        if (!keys.isEmpty()) {
            int last = keys.size() - 1;
            Fragment others =
                    commas(dice.repeat(1, 3, () -> keys.get(last).domain().value(dice)));
            relations.set(last, cql("%s IN (%s, %s)", keys.get(last), values.get(last), others));
        }
        return relations;
    }

    private static List<Fragment> equalities(List<Key> keys, List<ByteBuffer> values) {
        return IntStream.range(0, values.size())
                .mapToObj(i -> cql("%s = %s", keys.get(i), values.get(i)))
                .toList();
    }
}
