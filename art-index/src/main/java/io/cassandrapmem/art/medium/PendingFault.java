package io.cassandrapmem.art.medium;

import java.util.Objects;

/**
 * An access to a poisoned cache line or an unreadable sector that the JVM has yet to report.
 *
 * <p>Such an access raises SIGBUS. HotSpot skips the instruction, and throws an {@link InternalError} when the thread next
 * calls into the JVM, which compiled code may not do for a long time. Meanwhile a load has returned an arbitrary value.
 */
public final class PendingFault {
    /** Zero. It is not a constant, so that the compiler cannot replace the allocation below with inline code. */
    @SuppressWarnings("FieldCanBeFinal")
    private static volatile int length;

    private PendingFault() {}

    /** Throws the {@link InternalError} of any earlier access of this thread, by an allocation that only the JVM can make. */
    public static void raise() {
        raiseAfter(0);
    }

    /** The same after loads that were made only to try the memory. Their result is used, or the compiler would drop them. */
    @SuppressWarnings("UnnecessaryCheckNotNull") // Java has no statement that only makes an array.
    public static void raiseAfter(long loaded) {
        int zero = length;
        Objects.requireNonNull(new byte[zero][zero & Long.hashCode(loaded)]);
    }
}
