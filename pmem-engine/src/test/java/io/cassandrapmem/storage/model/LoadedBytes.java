package io.cassandrapmem.storage.model;

import io.cassandrapmem.art.sim.SimulatedMedium;

/** Counts the bytes that are read from a simulated medium. Not thread-safe. */
public final class LoadedBytes implements SimulatedMedium.Observer {
    private long bytes;

    private LoadedBytes() {}

    public static LoadedBytes on(SimulatedStore machine) {
        LoadedBytes counter = new LoadedBytes();
        machine.medium().observe(counter);
        return counter;
    }

    public static long by(SimulatedStore machine, Runnable work) {
        LoadedBytes counter = on(machine);
        work.run();
        return counter.take();
    }

    /** Returns the number of bytes read since the previous call, and resets the count. */
    public long take() {
        long taken = bytes;
        bytes = 0;
        return taken;
    }

    @Override
    public void loaded(long address, int length) {
        bytes += length;
    }
}
