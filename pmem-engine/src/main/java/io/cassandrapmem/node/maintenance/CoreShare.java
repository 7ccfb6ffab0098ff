package io.cassandrapmem.node.maintenance;

import com.sun.management.OperatingSystemMXBean;
import io.cassandrapmem.art.heap.Heap;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.TimeUnit;
import java.util.function.DoubleSupplier;
import java.util.function.LongSupplier;
import org.apache.cassandra.utils.FBUtilities;

/**
 * Decides how many cores a heap's maintenance may use, so that maintenance yields to clients until it falls
 * behind. The share is the larger of two:
 *
 * <ul>
 *   <li><b>What the node can spare.</b> Requests begin to queue long before every core is busy. So maintenance takes
 *       only what the node's other threads leave of half of the cores, and at most half of one core.
 *   <li><b>What the heap needs.</b> This share starts small. It doubles for each percent of the heap that writes have
 *       taken, net, while maintenance has had a backlog. Under steady writes, the heap therefore stops growing if
 *       maintenance can free as much as the writes take with the CPU time that one thread for each core gets.
 * </ul>
 *
 * <p>Not thread-safe: only the maintenance thread uses an instance.
 */
final class CoreShare {
    /** The kernel counts a process's CPU time in steps of 10 ms. */
    static final long SAMPLE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private static final double MOST_WITHOUT_NEED = 0.5;
    private static final double LEAST_OF_EACH_CORE = 1.0 / 64;

    final int cores;

    private final LongSupplier otherThreadsCpuNanos;
    private final DoubleSupplier freePercent;

    private long sampledAtNanos;
    /** Starts at 0, so that the first sample finds nothing to spare. The constructor runs on another thread. */
    private long sampledCpuNanos;
    /** The most free space in any sample since maintenance last had no backlog. */
    private double mostFreePercent;

    private double share;

    CoreShare(int cores, LongSupplier otherThreadsCpuNanos, DoubleSupplier freePercent, long nowNanos) {
        this.cores = cores;
        this.otherThreadsCpuNanos = otherThreadsCpuNanos;
        this.freePercent = freePercent;
        this.sampledAtNanos = nowNanos;
        this.share = leastShare();
    }

    static CoreShare of(Heap heap) {
        OperatingSystemMXBean process = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        return new CoreShare(
                FBUtilities.getAvailableProcessors(),
                () -> process.getProcessCpuTime() - threads.getCurrentThreadCpuTime(),
                () -> 100.0 * (double) heap.freeBytes() / (double) Math.max(1, heap.usableBytes()),
                System.nanoTime());
    }

    /** Returns the share that applies now, which is above 0 and at most the number of cores. */
    double at(long nowNanos) {
        if (nowNanos - sampledAtNanos >= SAMPLE_NANOS) {
            share = Math.max(spareShare(nowNanos), neededShare());
        }
        return share;
    }

    /** Notes that maintenance has done all work that was due. */
    void caughtUp() {
        mostFreePercent = 0;
    }

    private double spareShare(long nowNanos) {
        long cpuNanos = otherThreadsCpuNanos.getAsLong();
        double busyCores = (double) (cpuNanos - sampledCpuNanos) / (double) (nowNanos - sampledAtNanos);
        sampledCpuNanos = cpuNanos;
        sampledAtNanos = nowNanos;
        return Math.min(cores / 2.0 - busyCores, MOST_WITHOUT_NEED);
    }

    private double neededShare() {
        double free = freePercent.getAsDouble();
        mostFreePercent = Math.max(mostFreePercent, free);
        return Math.min(leastShare() * Math.pow(2, mostFreePercent - free), cores);
    }

    private double leastShare() {
        return Math.min(cores * LEAST_OF_EACH_CORE, MOST_WITHOUT_NEED);
    }
}
