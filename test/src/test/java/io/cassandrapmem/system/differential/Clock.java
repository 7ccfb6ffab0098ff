package io.cassandrapmem.system.differential;

/**
 * The simulated time of one table: write timestamps, and the current time that decides what has expired. Not
 * thread-safe.
 */
final class Clock {
    /** A time in 2036. The node purges by the real time, which must be earlier than every expiry and deletion time. */
    private static final int START_SECONDS = 2_100_000_000;

    private static final int UNTIED = 1_000_000;

    private final Dice dice;
    private final boolean ties;
    private int drawn;
    private int nowSeconds = START_SECONDS;
    // Starts below zero, because a timestamp may be negative.
    private long latestTimestamp = -20;

    /**
     * @param ties whether two writes may get the same timestamp. If a collection's deletion has the same timestamp as a
     *     row or range deletion that covers it, stock keeps both until it first merges the partition. So with ties,
     *     even two stock replicas can have different Merkle trees.
     */
    Clock(Dice dice, boolean ties) {
        this.ties = ties;
        this.dice = dice;
    }

    int nowSeconds() {
        if (dice.oneIn(8)) {
            nowSeconds++;
        }
        return nowSeconds;
    }

    /**
     * Returns a write timestamp: often a new highest value, often equal to the highest, and sometimes an older value.
     */
    long timestamp() {
        // Untied timestamps are two apart, because overwriting a collection deletes it one microsecond earlier.
        return ties ? tiedTimestamp() : tiedTimestamp() * UNTIED + 2L * drawn++;
    }

    private long tiedTimestamp() {
        return switch (dice.below(10)) {
            case 0 -> latestTimestamp - dice.below(200);
            case 1, 2 -> latestTimestamp - dice.below(5);
            case 3, 4, 5 -> latestTimestamp;
            default -> ++latestTimestamp;
        };
    }

    /**
     * Returns a timestamp for dropping a column. It is later than every write so far, even after the node has truncated
     * it to whole milliseconds.
     */
    long dropTimestamp() {
        latestTimestamp = (latestTimestamp / 1000 + 1) * 1000;
        return latestTimestamp;
    }

    /** Some writes expire within a few steps, some within the run, and some never. */
    int ttlSeconds() {
        return dice.oneOf(0, 1, dice.between(2, 10), dice.between(10, 100), 10_000_000);
    }
}
