package io.cassandrapmem.system.differential;

/** A table's own time: write timestamps, and the time of day that decides what has expired. */
final class Clock {
    /** In 2036. The node purges by the real time, which must not have reached any expiry or deletion. */
    private static final int START_SECONDS = 2_100_000_000;

    private static final int UNTIED = 1_000_000;

    private final Dice dice;
    private final boolean ties;
    private int drawn;
    private int nowSeconds = START_SECONDS;
    // Starts below zero, because a timestamp may be negative.
    private long latestTimestamp = -20;

    /**
     * @param ties whether timestamps may collide. Stock keeps the deletion of a collection under an equal one of its row or
     *     range until it first merges the partition, so that even two stock replicas can then differ in their Merkle trees.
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

    /** Mostly the latest, often a tie, and sometimes from the past. */
    long timestamp() {
        // A step of two, since overwriting a collection deletes at the timestamp before.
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

    /** Covers every write so far, also once the node has cut it down to whole milliseconds. */
    long dropTimestamp() {
        latestTimestamp = (latestTimestamp / 1000 + 1) * 1000;
        return latestTimestamp;
    }

    /** Some writes expire within a few steps, some within the run, and some never. */
    int ttlSeconds() {
        return dice.oneOf(0, 1, dice.between(2, 10), dice.between(10, 100), 10_000_000);
    }
}
