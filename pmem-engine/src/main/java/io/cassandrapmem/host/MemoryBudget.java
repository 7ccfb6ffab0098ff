package io.cassandrapmem.host;

import com.sun.management.OperatingSystemMXBean;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.config.Sizes;
import java.lang.management.ManagementFactory;

/**
 * The memory that a JVM leaves for heaps on tmpfs. Immutable.
 *
 * <p>The pages of such heaps count against the same memory limit as the JVM, and the kernel kills the node if the total
 * exceeds that limit. So each heap's growth is capped: a heap that reaches its cap is full, which the engine can
 * handle.
 */
public final class MemoryBudget {
    /**
     * The least that the JVM is assumed to need outside the Java heap, for code, stacks, buffers and Cassandra's
     * off-heap caches.
     */
    private static final long LEAST_OVERHEAD_BYTES = 512L << 20;

    private final long limitBytes;
    private final long spareBytes;

    public MemoryBudget(long limitBytes, long javaHeapBytes) {
        this.limitBytes = limitBytes;
        this.spareBytes = Math.max(0, limitBytes - javaHeapBytes - Math.max(LEAST_OVERHEAD_BYTES, javaHeapBytes / 2));
    }

    public static MemoryBudget ofThisJvm() {
        return new MemoryBudget(limitBytes(), Runtime.getRuntime().maxMemory());
    }

    /** Returns the container's memory limit, or the machine's memory if there is no such limit. */
    @SuppressWarnings("deprecation") // The method's replacement is not in Java 11.
    public static long limitBytes() {
        return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalPhysicalMemorySize();
    }

    /** Returns the memory that the JVM leaves for heaps on tmpfs and for the page cache. */
    public long spareBytes() {
        return spareBytes;
    }

    /**
     * Returns the size in bytes to which one heap may grow. If the heaps together ask for more than the budget, each
     * gets the same fraction of its configured size, but never less than the minimum size of a heap.
     *
     * @param sizeBytes the configured size of this heap
     * @param allSizesBytes the sum of the configured sizes of all heaps on tmpfs, including this heap
     */
    public long grant(long sizeBytes, long allSizesBytes) {
        double share = Math.min(1, (double) spareBytes / allSizesBytes);
        return Math.max(HeapOptions.MIN_SIZE_BYTES, (long) (sizeBytes * share));
    }

    @Override
    public String toString() {
        return "the JVM leaves " + Sizes.format(spareBytes) + " of the " + Sizes.format(limitBytes) + " memory limit";
    }
}
