package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;

/**
 * Converts a {@link PendingFault} into a {@link HeapDamagedException}.
 *
 * <p>A reader raises the pending fault only when the bytes that it has loaded fail their check, and catches the error
 * around both the load and the check. So a load that passes its check costs nothing extra. A writer raises the pending
 * fault between its stores and their flush, because a flush runs in native code, where SIGBUS kills the process.
 */
final class MemoryFault {
    private MemoryFault() {}

    /**
     * Returns the exception for bytes that have failed a check. If a fault is pending, the exception says that the
     * device could not read the bytes, instead of giving {@code finding}.
     */
    static HeapDamagedException damage(Medium medium, long address, String finding) {
        try {
            PendingFault.raise();
            return new HeapDamagedException(medium.placeOf(address), finding);
        } catch (InternalError fault) {
            return unreadable(medium.placeOf(address), fault);
        }
    }

    static HeapDamagedException unreadable(String place, InternalError fault) {
        HeapDamagedException damage =
                new HeapDamagedException(place, "the device cannot read it (a memory or I/O error)");
        damage.initCause(fault);
        return damage;
    }

    /**
     * Returns whether the first and the last word of a block can be loaded. A block spans at most two pages of virtual
     * memory, so the two loads touch all of them.
     */
    static boolean isReadable(Medium medium, long block, int lengthBytes) {
        try {
            PendingFault.raiseAfter(medium.getLong(block) ^ medium.getLong((block + lengthBytes - 1) & -Long.BYTES));
            return true;
        } catch (InternalError fault) {
            return false;
        }
    }
}
