package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;

/**
 * Turns a {@link PendingFault} into damage.
 *
 * <p>A reader raises the fault when what it has loaded fails its check, and catches the error around both the load and the
 * check. A load that passes its check pays nothing for this. A writer raises it between its stores and their flush, because a
 * flush runs in native code, where SIGBUS kills the process.
 */
final class MemoryFault {
    private MemoryFault() {}

    /** The exception for bytes that have failed a check, which may be because they could not be loaded. */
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

    /** Tries the first and the last word of a block, which between them lie in all of its pages of memory. */
    static boolean isReadable(Medium medium, long block, int lengthBytes) {
        try {
            PendingFault.raiseAfter(medium.getLong(block) ^ medium.getLong((block + lengthBytes - 1) & -Long.BYTES));
            return true;
        } catch (InternalError fault) {
            return false;
        }
    }
}
