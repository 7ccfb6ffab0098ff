package io.cassandrapmem.system.differential;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The only source of random numbers in the differential tests, so that a seed fixes a run. Used by one thread. */
final class Dice {
    private final Random random;

    Dice(long seed) {
        // The first draws of Random barely differ between neighbouring seeds.
        random = new Random(new SplittableRandom(seed).nextLong());
    }

    /** Returns a new generator, whose numbers do not depend on later use of this generator. */
    Dice fork() {
        return new Dice(random.nextLong());
    }

    int below(int bound) {
        return random.nextInt(bound);
    }

    /** Returns a number from {@code least} to {@code most}, both inclusive. */
    int between(int least, int most) {
        return random.nextInt(least, most + 1);
    }

    boolean oneIn(int odds) {
        return below(odds) == 0;
    }

    long anyLong() {
        return random.nextLong();
    }

    byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    <T> T pick(List<T> choices) {
        return choices.get(below(choices.size()));
    }

    @SafeVarargs
    final <T> T oneOf(T... choices) {
        return choices[below(choices.length)];
    }

    <T> List<T> shuffled(List<T> items) {
        List<T> copy = new ArrayList<>(items);
        Collections.shuffle(copy, random);
        return copy;
    }

    /** Picks from one to {@code most} distinct items. Returns an empty list if {@code items} is empty. */
    <T> List<T> some(List<T> items, int most) {
        return shuffled(items).stream().limit(between(1, most)).toList();
    }

    <T> List<T> repeat(int least, int most, Supplier<T> draw) {
        return Stream.generate(draw).limit(between(least, most)).toList();
    }
}
