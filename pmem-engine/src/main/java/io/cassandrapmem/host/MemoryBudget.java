package io.cassandrapmem.host;

import static org.apache.cassandra.io.util.FileUtils.stringifyFileSize;

import com.sun.management.OperatingSystemMXBean;
import io.cassandrapmem.art.heap.HeapOptions;
import java.lang.management.ManagementFactory;

/**
 * The memory that a JVM leaves for heaps on tmpfs. Their pages count against the same limit as its own, and the kernel
 * answers an excess by killing the node. A heap that stops growing short of that is merely full.
 */
public final class MemoryBudget {
    /** Beside the Java heap: code, stacks, buffers and Cassandra's off-heap caches. */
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

    /** The container's limit if there is one, or else the machine's memory. */
    @SuppressWarnings("deprecation") // Its successor is not in Java 11.
    public static long limitBytes() {
        return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalPhysicalMemorySize();
    }

    /** How far one heap may grow. If all of them together ask for too much, each gets the same share of its size. */
    public long grant(long sizeBytes, long allSizesBytes) {
        double share = Math.min(1, (double) spareBytes / allSizesBytes);
        return Math.max(HeapOptions.MIN_SIZE_BYTES, (long) (sizeBytes * share));
    }

    @Override
    public String toString() {
        return "the JVM leaves " + stringifyFileSize(spareBytes) + " of the " + stringifyFileSize(limitBytes)
                + " memory limit";
    }
}
