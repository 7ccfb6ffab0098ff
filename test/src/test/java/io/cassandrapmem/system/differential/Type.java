package io.cassandrapmem.system.differential;

import static java.util.stream.Collectors.joining;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A CQL type that generates random values, already serialized. */
interface Type {
    String cql();

    ByteBuffer value(Dice dice);

    /** Whether a column of this type has a cell for each element. */
    default boolean isMultiCell() {
        return false;
    }

    /** The user types that must be created before this one is used, innermost first. */
    default Stream<UserType> userTypes() {
        return Stream.empty();
    }

    record Frozen(Type inner) implements Type {
        @Override
        public String cql() {
            return "frozen<" + inner.cql() + ">";
        }

        @Override
        public ByteBuffer value(Dice dice) {
            return inner.value(dice);
        }

        @Override
        public Stream<UserType> userTypes() {
            return inner.userTypes();
        }
    }

    /** A type that is restricted to the values of a domain. */
    record Among(Domain values) implements Type {
        @Override
        public String cql() {
            return values.type().cql();
        }

        @Override
        public ByteBuffer value(Dice dice) {
            return values.value(dice);
        }
    }

    /**
     * A collection type. Its elements come from a small domain, so that removals and look-ups often find an element.
     */
    interface Collection extends Type {
        @Override
        default boolean isMultiCell() {
            return true;
        }

        /** The elements of a list or a set; the keys of a map. */
        Domain members();

        /** Returns a serialized list or set of up to four random members. */
        default ByteBuffer someMembers(Dice dice) {
            List<ByteBuffer> members = dice.repeat(0, 4, () -> members().value(dice));
            return Bytes.collection(members.size(), members);
        }

        @Override
        default ByteBuffer value(Dice dice) {
            return someMembers(dice);
        }

        @Override
        default Stream<UserType> userTypes() {
            return members().type().userTypes();
        }
    }

    record ListOf(Domain members) implements Collection {
        @Override
        public String cql() {
            return "list<" + members.type().cql() + ">";
        }
    }

    record SetOf(Domain members) implements Collection {
        @Override
        public String cql() {
            return "set<" + members.type().cql() + ">";
        }
    }

    record MapOf(Domain members, Type mapped) implements Collection {
        @Override
        public String cql() {
            return "map<" + members.type().cql() + ", " + mapped.cql() + ">";
        }

        @Override
        public ByteBuffer value(Dice dice) {
            List<ByteBuffer> parts = new ArrayList<>();
            for (ByteBuffer key : dice.some(members.values(), 4)) {
                parts.add(key);
                parts.add(mapped.value(dice));
            }
            return Bytes.collection(parts.size() / 2, parts);
        }

        @Override
        public Stream<UserType> userTypes() {
            return Stream.concat(members.type().userTypes(), mapped.userTypes());
        }
    }

    /** The element type has a fixed length. */
    record Vector(Scalar element, int dimension) implements Type {
        @Override
        public String cql() {
            return "vector<" + element.cql() + ", " + dimension + ">";
        }

        @Override
        public ByteBuffer value(Dice dice) {
            return Bytes.concat(dice.repeat(dimension, dimension, () -> element.nonEmptyValue(dice)));
        }
    }

    /** A tuple type. Its serialized values include trailing null fields. */
    record Tuple(List<Type> fields) implements Type {
        @Override
        public String cql() {
            return fields.stream().map(Type::cql).collect(joining(", ", "frozen<tuple<", ">>"));
        }

        @Override
        public ByteBuffer value(Dice dice) {
            return Bytes.fields(valuesOrNulls(fields, dice));
        }

        @Override
        public Stream<UserType> userTypes() {
            return fields.stream().flatMap(Type::userTypes);
        }
    }

    /**
     * A user type. Its serialized values omit trailing null fields, so their bytes stay the same when ALTER TYPE adds a
     * field.
     */
    record UserType(String name, List<Type> fields) implements Type {
        static String field(int index) {
            return "f" + index;
        }

        @Override
        public String cql() {
            return name;
        }

        @Override
        public boolean isMultiCell() {
            return true;
        }

        @Override
        public ByteBuffer value(Dice dice) {
            List<ByteBuffer> values = valuesOrNulls(fields, dice);
            int length = values.size();
            while (length > 0 && values.get(length - 1) == null) {
                length--;
            }
            return Bytes.fields(values.subList(0, length));
        }

        @Override
        public Stream<UserType> userTypes() {
            return Stream.concat(fields.stream().flatMap(Type::userTypes), Stream.of(this));
        }

        String definition() {
            return IntStream.range(0, fields.size())
                    .mapToObj(i -> field(i) + " " + fields.get(i).cql())
                    .collect(joining(", ", "CREATE TYPE " + name + " (", ")"));
        }
    }

    private static List<ByteBuffer> valuesOrNulls(List<Type> types, Dice dice) {
        return types.stream()
                .map(type -> dice.oneIn(4) ? null : type.value(dice))
                .toList();
    }
}
