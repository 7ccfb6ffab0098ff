package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * What incremental repair has covered in a generation. Each such repair begins a new <b>round</b>, and a write stamps its
 * partition with the present one. A partition is repaired if a repair of its token, begun in or after that round, has
 * succeeded. Immutable.
 *
 * <pre>
 * the present round; then steps to the end, each a sized key and the last round that is repaired from that key on
 * </pre>
 */
public final class RepairRounds {
    /** The stamp of a partition that came whole from repaired SSTables. */
    static final long REPAIRED = 0;

    static final long FIRST_ROUND = 1;

    private static final byte[] LOWEST_KEY = {};

    public static final RepairRounds NONE = new RepairRounds(FIRST_ROUND, noSteps());

    private final long round;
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
     * These, with some ranges repaired up to a round.
     *
     * @param ranges bounded by tokens, not by keys
     */
    public RepairRounds repaired(Collection<KeyRange> ranges, long repairedRound) {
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
