package io.cassandrapmem.art.medium;

import java.util.Objects;

/**
 * Forces the JVM to report an earlier access to a poisoned cache line or an unreadable sector.
 *
 * <p>Such an access raises SIGBUS. HotSpot skips the instruction, and throws an {@link InternalError} when the thread
 * next calls into the JVM, which compiled code may not do for a long time. Until then, the thread runs on with an
 * arbitrary value as the result of the load.
 */
public final class PendingFault {
    /** Always 0. Not a constant, so that the JIT compiler cannot replace the allocation below with inline code. */
    @SuppressWarnings("FieldCanBeFinal")
    private static volatile int length;

    private PendingFault() {}

    /**
     * Throws the pending {@link InternalError} of an earlier access by this thread, if there is one. To do so it
     * allocates a two-dimensional array, which requires a call into the JVM.
     */
    public static void raise() {
        raiseAfter(0);
    }

    /**
     * As {@link #raise}, after loads that were made only to test whether memory is readable.
     *
     * @param loaded the result of the loads; it is used here so that the JIT compiler cannot eliminate them
     */
    @SuppressWarnings("UnnecessaryCheckNotNull") // Java has no statement that only makes an array.
    public static void raiseAfter(long loaded) {
        int zero = length;
        Objects.requireNonNull(new byte[zero][zero & Long.hashCode(loaded)]);
    }
}
