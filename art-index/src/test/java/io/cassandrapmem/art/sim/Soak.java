package io.cassandrapmem.art.sim;

import java.util.stream.LongStream;

/** How long the randomised tests run: briefly, unless the system property {@code soak} is true. */
public final class Soak {
    private static final boolean ON = Boolean.getBoolean("soak");

    private Soak() {}

    public static int count(int usual, int inSoak) {
        return ON ? inSoak : usual;
    }

    /** A soak goes on where the usual run ends, so a seed means the same in both. */
    public static LongStream seeds(int usual, int inSoak) {
        return LongStream.rangeClosed(1, count(usual, inSoak));
    }
}
