package io.cassandrapmem.storage.model;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.storage.format.CompressionDictionary;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Values of two kinds that share no words, and that compress well only with a dictionary for their kind. */
public final class Documents {
    private static final String ORDER = formOf(1);
    private static final String TICKET = formOf(2);
    private static final int FIELDS = 30;

    private Documents() {}

    public static ByteBuffer order(Random random) {
        return filledIn(ORDER, random);
    }

    public static ByteBuffer ticket(Random random) {
        return filledIn(TICKET, random);
    }

    /** Returns a dictionary that needs no training: Zstandard takes any bytes as strings that a frame may refer to. */
    public static CompressionDictionary anyDictionary(Random random) {
        return new CompressionDictionary(order(random).array());
    }

    private static String formOf(long seed) {
        Random random = new Random(seed);
        return Stream.generate(() -> "\"" + word(random) + "_" + word(random) + "\":%d")
                .limit(FIELDS)
                .collect(Collectors.joining(",", "{", "}"));
    }

    private static String word(Random random) {
        return Long.toString(random.nextLong() >>> 1, Character.MAX_RADIX);
    }

    private static ByteBuffer filledIn(String form, Random random) {
        return ByteBuffer.wrap(
                form.formatted(random.ints(FIELDS, 0, 10).boxed().toArray()).getBytes(UTF_8));
    }
}
