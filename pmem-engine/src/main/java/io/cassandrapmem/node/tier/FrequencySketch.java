package io.cassandrapmem.node.tier;

import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Estimates how often each key has been read lately, in a fixed amount of memory. A key has four counters of four bits.
 * All four are in one {@code long}, so that counting a read touches one cache line. Keys share counters, so the lowest
 * of the four is the estimate, and only the lowest are raised.
 *
 * <p>Any thread may call it without a lock. A race can lose a count, which only makes an estimate a little lower.
 */
final class FrequencySketch {
    static final int MAX_FREQUENCY = 15;

    private static final int COUNTERS_PER_KEY = 4;
    private static final int COUNTER_BITS = 4;
    private static final int COUNTERS_PER_WORD = Long.SIZE / COUNTER_BITS;
    private static final long ALL_BUT_THE_TOP_BITS = 0x7777_7777_7777_7777L;

    /** 2^64 divided by the golden ratio, which spreads a key's bits over the upper half of the product. */
    private static final long SPREAD = 0x9E37_79B9_7F4A_7C15L;

    private final AtomicLongArray words;

    FrequencySketch(long sizeBytes) {
        this.words = new AtomicLongArray(Math.max(1, Math.toIntExact(sizeBytes / Long.BYTES)));
    }

    long counters() {
        return (long) words.length() * COUNTERS_PER_WORD;
    }

    int frequency(long key) {
        long hash = key * SPREAD;
        return lowest(words.getOpaque(indexOf(hash)), hash);
    }

    /** Counts one read of a key, and returns the key's new frequency. */
    int increment(long key) {
        long hash = key * SPREAD;
        int index = indexOf(hash);
        long word = words.getOpaque(index);
        int lowest = lowest(word, hash);
        if (lowest == MAX_FREQUENCY) {
            return lowest;
        }
        long next = word;
        for (int counter = 0; counter < COUNTERS_PER_KEY; counter++) {
            int shift = shiftOf(hash, counter);
            if (((word >>> shift) & MAX_FREQUENCY) == lowest) {
                next += 1L << shift;
            }
        }
        words.setOpaque(index, next);
        return lowest + 1;
    }

    /** Halves every counter, so that old reads count for less than new ones. */
    void age() {
        for (int index = 0; index < words.length(); index++) {
            words.setOpaque(index, (words.getOpaque(index) >>> 1) & ALL_BUT_THE_TOP_BITS);
        }
    }

    private int indexOf(long hash) {
        return (int) (((hash >>> Integer.SIZE) * words.length()) >>> Integer.SIZE);
    }

    private static int lowest(long word, long hash) {
        int lowest = MAX_FREQUENCY;
        for (int counter = 0; counter < COUNTERS_PER_KEY; counter++) {
            lowest = Math.min(lowest, (int) (word >>> shiftOf(hash, counter)) & MAX_FREQUENCY);
        }
        return lowest;
    }

    /** Each of a key's counters is one of the four in its own quarter of the word, chosen by two bits of the hash. */
    private static int shiftOf(long hash, int counter) {
        int choice = (int) (hash >>> (24 + 2 * counter)) & 3;
        return (counter * COUNTERS_PER_KEY + choice) * COUNTER_BITS;
    }
}
