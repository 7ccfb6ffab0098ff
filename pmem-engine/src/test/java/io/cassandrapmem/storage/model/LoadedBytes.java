package io.cassandrapmem.storage.model;

import io.cassandrapmem.art.sim.SimulatedMedium;

/** Counts the bytes that are read from a simulated medium. */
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

    /** The bytes since the last call. */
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
