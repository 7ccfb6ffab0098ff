package io.cassandrapmem.system.differential;

import io.cassandrapmem.system.differential.Table.Column;
import io.cassandrapmem.system.differential.Table.Key;
import io.cassandrapmem.system.differential.Table.Kind;
import io.cassandrapmem.system.differential.Type.Frozen;
import io.cassandrapmem.system.differential.Type.ListOf;
import io.cassandrapmem.system.differential.Type.MapOf;
import io.cassandrapmem.system.differential.Type.SetOf;
import io.cassandrapmem.system.differential.Type.Tuple;
import io.cassandrapmem.system.differential.Type.UserType;
import io.cassandrapmem.system.differential.Type.Vector;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Generates random tables. Types are taken from shuffled lists without replacement, so that one pass through the
 * layouts uses every type as a partition key, as a clustering column and as a value. Not thread-safe.
 */
final class Schemas {
    private enum Extra {
        NONE,
        WIDE,
        HUGE_KEYS,
        /** No static column and no collection, so that the short path copies its rows as they are. */
        FLAT
    }

    private record Layout(Kind kind, int partitionColumns, int clusteringColumns, Extra extra) {}

    private static final List<Layout> LAYOUTS = List.of(
            new Layout(Kind.PLAIN, 1, 2, Extra.NONE),
            new Layout(Kind.PLAIN, 1, 0, Extra.WIDE),
            new Layout(Kind.PLAIN, 3, 4, Extra.NONE),
            new Layout(Kind.PLAIN, 3, 0, Extra.NONE),
            new Layout(Kind.PLAIN, 2, 2, Extra.WIDE),
            new Layout(Kind.PLAIN, 2, 2, Extra.HUGE_KEYS),
            new Layout(Kind.PLAIN, 4, 5, Extra.NONE),
            new Layout(Kind.PLAIN, 1, 1, Extra.NONE),
            new Layout(Kind.CONDITIONAL, 3, 3, Extra.NONE),
            new Layout(Kind.COUNTERS, 4, 5, Extra.NONE),
            new Layout(Kind.PLAIN, 2, 2, Extra.FLAT),
            new Layout(Kind.PLAIN, 1, 0, Extra.FLAT));

    static final int TABLES_PER_PASS = LAYOUTS.size();

    private static final List<Scalar> KEY_SCALARS = Arrays.stream(Scalar.values())
            .filter(type -> type != Scalar.COUNTER && type != Scalar.DURATION)
            .toList();

    private final Dice dice;
    private final Supplier<Type> partitionTypes;
    private final Supplier<Type> clusteringTypes;
    private final Supplier<Type> valueTypes;
    private final Supplier<Type> multiCellTypes;
    private int tables;
    private int userTypes;

    Schemas(Dice dice) {
        this.dice = dice;
        partitionTypes = deck(this::keyTypes);
        clusteringTypes = deck(this::keyTypes);
        valueTypes = deck(() ->
                Stream.concat(keyTypes().stream(), Stream.of(Scalar.DURATION)).toList());
        multiCellTypes = deck(this::collectionsAndUserType);
    }

    Table next() {
        Layout layout = LAYOUTS.get(tables % LAYOUTS.size());
        List<Key> partitionKey = keys("p", partitionDomains(layout), false);
        List<Key> clustering = keys("c", clusteringDomains(layout), true);
        int mostPartitions = layout.extra == Extra.WIDE ? 3 : clustering.isEmpty() ? 60 : 10;
        List<List<ByteBuffer>> partitions = Stream.generate(() -> partitionKey.stream()
                        .map(key -> key.domain().value(dice))
                        .toList())
                .limit(mostPartitions)
                .distinct()
                .toList();

        List<Column> columns = new ArrayList<>();
        for (Type type : columnTypes(layout)) {
            boolean isStatic =
                    layout.extra != Extra.FLAT && !clustering.isEmpty() && columns.size() > 1 && dice.oneIn(4);
            columns.add(new Column("v" + columns.size(), type, isStatic));
        }
        List<Column> absent = new ArrayList<>(List.of(columns.remove(columns.size() - 1)));
        return new Table("t" + tables++, layout.kind, partitionKey, partitions, clustering, columns, absent);
    }

    private List<Domain> partitionDomains(Layout layout) {
        List<Domain> domains = domains(partitionTypes, layout.partitionColumns, 8);
        if (layout.extra == Extra.HUGE_KEYS) {
            domains.add(dice.below(domains.size() + 1), Domain.huge(dice));
        }
        // A component of a composite partition key may be empty, but a whole partition key may not.
        return domains.size() == 1 ? List.of(domains.get(0).withoutEmpty()) : domains;
    }

    private List<Domain> clusteringDomains(Layout layout) {
        int count = layout.clusteringColumns;
        List<Domain> domains = domains(clusteringTypes, count, count == 1 ? 30 : count == 2 ? 5 : 3);
        if (layout.extra == Extra.WIDE) {
            Scalar type = dice.oneOf(Scalar.INT, Scalar.TIMESTAMP, Scalar.VARINT, Scalar.DECIMAL, Scalar.TEXT);
            domains.add(dice.below(count + 1), Domain.sequence(type, 4000));
        } else if (layout.extra == Extra.HUGE_KEYS) {
            domains.add(dice.below(count + 1), Domain.huge(dice));
        }
        return domains;
    }

    private List<Domain> domains(Supplier<Type> types, int count, int mostValues) {
        return new ArrayList<>(dice.repeat(count, count, () -> Domain.of(types.get(), mostValues, dice)));
    }

    private List<Key> keys(String prefix, List<Domain> domains, boolean mayDescend) {
        List<Key> keys = new ArrayList<>();
        domains.forEach(domain -> keys.add(new Key(prefix + keys.size(), domain, mayDescend && dice.oneIn(2))));
        return keys;
    }

    private List<Type> columnTypes(Layout layout) {
        Kind kind = layout.kind;
        if (kind == Kind.COUNTERS) {
            return dice.repeat(5, 5, () -> Scalar.COUNTER);
        }
        List<Type> types = new ArrayList<>(dice.repeat(4, 4, valueTypes));
        // Tables with lightweight transactions get no lists. A transaction orders list elements by its ballot and a
        // plain write by another clock, so the order of writes within one millisecond is unpredictable.
        Stream.generate(multiCellTypes)
                .filter(type -> kind == Kind.PLAIN || !(type instanceof ListOf))
                .limit(layout.extra == Extra.FLAT ? 0 : 3)
                .forEach(types::add);
        return Stream.concat(Stream.of(Scalar.BLOB), dice.shuffled(types).stream())
                .toList();
    }

    private List<Type> keyTypes() {
        List<Type> types = new ArrayList<>(KEY_SCALARS);
        collectionsAndUserType().forEach(type -> types.add(new Frozen(type)));
        types.add(new Tuple(dice.repeat(1, 3, this::element)));
        types.add(new Vector(dice.oneOf(Scalar.FLOAT, Scalar.FLOAT, Scalar.BIGINT), dice.between(1, 4)));
        return types;
    }

    private List<Type> collectionsAndUserType() {
        // Stock fails to write a list that has an empty number in it.
        return List.of(
                new ListOf(members().withoutEmpty()),
                new SetOf(members()),
                new MapOf(members(), element()),
                userType());
    }

    private Domain members() {
        return Domain.of(element(), 6, dice);
    }

    private UserType userType() {
        return new UserType("u" + userTypes++, new ArrayList<>(dice.repeat(1, 3, this::element)));
    }

    private Type element() {
        return switch (dice.below(16)) {
            case 0 -> new Tuple(dice.repeat(1, 3, this::element));
            // Cassandra stores an empty element of a list as null, and then refuses to replay that write.
            case 1 -> new Frozen(new ListOf(members().withoutEmpty()));
            case 2 -> new Frozen(userType());
            default -> dice.pick(KEY_SCALARS);
        };
    }

    private Supplier<Type> deck(Supplier<List<Type>> freshCards) {
        Deque<Type> cards = new ArrayDeque<>();
        return () -> {
            if (cards.isEmpty()) {
                cards.addAll(dice.shuffled(freshCards.get()));
            }
            return cards.remove();
        };
    }
}
