package io.cassandrapmem.system.differential;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The values that a key or a collection element can have. They are few, so that statements often touch the same rows.
 */
record Domain(Type type, List<ByteBuffer> values) {
    static Domain of(Type type, int mostValues, Dice dice) {
        return new Domain(
                type,
                Stream.generate(() -> type.value(dice))
                        .limit(10L * mostValues)
                        .distinct()
                        .limit(mostValues)
                        .toList());
    }

    /** Returns a domain in ascending order, so that values at nearby indexes bound a narrow range. */
    static Domain sequence(Scalar type, int size) {
        return new Domain(type, IntStream.range(0, size).mapToObj(type::nth).toList());
    }

    /** Returns blobs of up to tens of kB, with many bytes that need escaping. Each is a prefix of the longer blobs. */
    static Domain huge(Dice dice) {
        ByteBuffer stem = Bytes.concat(dice.repeat(15_000, 15_000, () -> Scalar.BLOB.nonEmptyValue(dice)));
        int length = dice.between(10_000, 40_000);
        return new Domain(
                Scalar.BLOB,
                IntStream.of(3, length, length + 1, length + 5000)
                        .mapToObj(end -> stem.slice(0, end))
                        .toList());
    }

    Domain withoutEmpty() {
        return new Domain(type, values.stream().filter(ByteBuffer::hasRemaining).toList());
    }

    int size() {
        return values.size();
    }

    /** Returns the value at {@code index} modulo the domain's size. */
    ByteBuffer at(int index) {
        return values.get(index % size());
    }

    ByteBuffer value(Dice dice) {
        return dice.pick(values);
    }
}
