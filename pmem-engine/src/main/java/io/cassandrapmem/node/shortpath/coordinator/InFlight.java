package io.cassandrapmem.node.shortpath.coordinator;

import java.util.concurrent.atomic.AtomicLong;

/**
 * Bounds the Java heap that a node's waiting requests take. On the ordinary path the number of request threads is that
 * bound, and the age of their queue makes clients slow down. So above the bound, requests are declined to that path.
 *
 * <p>Thread-safe. Checking and adding are separate steps, so each event loop can exceed the bound by one request.
 */
public final class InFlight {
    private static final int JAVA_HEAP_DIVISOR = 32;
    /** The size of a waiting request's objects, apart from its values. */
    private static final int REQUEST_OVERHEAD_BYTES = 2 << 10;

    private final long limitBytes = Runtime.getRuntime().maxMemory() / JAVA_HEAP_DIVISOR;
    private final AtomicLong usedBytes = new AtomicLong();

    public boolean hasRoom() {
        return usedBytes.get() < limitBytes;
    }

    public boolean isEmpty() {
        return usedBytes.get() == 0;
    }

    void add(int valueBytes) {
        usedBytes.addAndGet(REQUEST_OVERHEAD_BYTES + valueBytes);
    }

    void remove(int valueBytes) {
        long left = usedBytes.addAndGet(-(REQUEST_OVERHEAD_BYTES + valueBytes));
        assert left >= 0 : "a request was removed twice";
    }
}
