package io.cassandrapmem.art.sim;

import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/**
 * Counts the loads, flushes and syncs of a medium, from the moment the meter is attached. The counts are updated under
 * the medium's monitor and read without it, so read them only while no other thread uses the medium.
 */
public final class Meter implements SimulatedMedium.Observer {
    private final Map<Long, Integer> flushesByLine = new HashMap<>();
    private final BitSet loadedLines = new BitSet();
    private int flushes;
    private int syncs;

    private Meter() {}

    public static Meter on(SimulatedMedium medium) {
        Meter meter = new Meter();
        medium.observe(meter);
        return meter;
    }

    /** Returns the number of calls to flush, however many cache lines each call covered. */
    public int flushes() {
        return flushes;
    }

    public int syncs() {
        return syncs;
    }

    public int flushesOfHottestLine() {
        return Collections.max(flushesByLine.values());
    }

    /** Returns the cache lines that were loaded. A bit's index is the line's address divided by the line size. */
    public BitSet loadedLines() {
        return loadedLines;
    }

    @Override
    public void loaded(long address, int length) {
        loadedLines.set((int) line(address), (int) line(address + length - 1) + 1);
    }

    @Override
    public void flushed(long address, int length) {
        flushes++;
        for (long line = line(address); line <= line(address + length - 1); line++) {
            flushesByLine.merge(line, 1, Integer::sum);
        }
    }

    @Override
    public void synced() {
        syncs++;
    }

    private static long line(long address) {
        return address / SimulatedMedium.LINE_BYTES;
    }
}
