package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * Records which writes to a generation incremental repair has covered. Each incremental repair ends the current
 * <b>round</b> and begins a new one, and each unrepaired write stamps its partition with the current round. A partition
 * is repaired if a repair of its token has succeeded that ended the partition's round or a later round. Immutable.
 *
 * <pre>
 * the current round
 * to the end, one step after another: a length, a key of that length, and the last repaired round from that key on
 * </pre>
 */
public final class RepairRounds {
    /** The round of a partition all of whose data came from repaired SSTables. */
    static final long REPAIRED = 0;

    static final long FIRST_ROUND = 1;

    private static final byte[] LOWEST_KEY = {};

    public static final RepairRounds NONE = new RepairRounds(FIRST_ROUND, noSteps());

    private final long round;
    /** Maps a key to the last repaired round of all partitions from that key up to the next key in the map. */
    private final NavigableMap<byte[], Long> steps;

    private RepairRounds(long round, NavigableMap<byte[], Long> steps) {
        this.round = round;
        this.steps = steps;
    }

    public static RepairRounds decode(byte[] bytes) {
        Input in = new Input(bytes, 0, bytes.length);
        long round = in.readUnsignedVInt();
        NavigableMap<byte[], Long> steps = noSteps();
        while (in.remaining() > 0) {
            steps.put(in.readSized(), in.readUnsignedVInt());
        }
        return new RepairRounds(round, steps);
    }

    public byte[] encode() {
        Output out = new Output();
        out.writeUnsignedVInt(round);
        steps.forEach((key, repairedRound) -> {
            out.writeSized(key);
            out.writeUnsignedVInt(repairedRound);
        });
        return out.toByteArray();
    }

    public long round() {
        return round;
    }

    public RepairRounds nextRound() {
        return new RepairRounds(round + 1, steps);
    }

    /**
     * Returns a copy in which {@code ranges} are repaired up to and including {@code repairedRound}.
     *
     * @param ranges must be bounded by tokens, not by partition keys
     * @param repairedRound a round that has ended
     */
    public RepairRounds repaired(Collection<KeyRange> ranges, long repairedRound) {
        assert repairedRound < round : "Writes are still stamped with this round";
        NavigableMap<byte[], Long> next = new TreeMap<>(steps);
        for (KeyRange range : ranges) {
            byte[] from = range.from == null ? LOWEST_KEY : range.from;
            next.put(from, roundAt(next, from));
            if (range.to != null) {
                next.put(range.to, roundAt(next, range.to));
            }
            (range.to == null ? next.tailMap(from) : next.subMap(from, range.to))
                    .replaceAll((key, old) -> Math.max(old, repairedRound));
        }
        long[] previous = {REPAIRED};
        next.values().removeIf(value -> {
            boolean isSame = value == previous[0];
            previous[0] = value;
            return isSame;
        });
        return new RepairRounds(round, next);
    }

    boolean isRepaired(byte[] key, long stamp) {
        return stamp <= roundAt(steps, key);
    }

    /** Returns whether any successful repair has covered the key, in whatever round. */
    boolean hasCovered(byte[] key) {
        return roundAt(steps, key) > REPAIRED;
    }

    private static long roundAt(NavigableMap<byte[], Long> steps, byte[] key) {
        Map.Entry<byte[], Long> step = steps.floorEntry(key);
        return step == null ? REPAIRED : step.getValue();
    }

    private static NavigableMap<byte[], Long> noSteps() {
        return new TreeMap<>(Arrays::compareUnsigned);
    }
}
