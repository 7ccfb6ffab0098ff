package io.cassandrapmem.art.sim;

import java.util.stream.LongStream;

/** How long the randomised tests run: briefly, unless the system property {@code soak} is true. */
public final class Soak {
    private static final boolean ON = Boolean.getBoolean("soak");

    private Soak() {}

    public static int count(int usual, int inSoak) {
        return ON ? inSoak : usual;
    }

    /**
     * Returns the seeds from 1 on. A soak uses the usual seeds and then more, so a seed means the same run in both
     * modes.
     */
    public static LongStream seeds(int usual, int inSoak) {
        return LongStream.rangeClosed(1, count(usual, inSoak));
    }
}
