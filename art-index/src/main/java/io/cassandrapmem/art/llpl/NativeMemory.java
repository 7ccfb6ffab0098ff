package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.medium.PendingFault;
import java.lang.reflect.Field;
import java.util.Objects;
import sun.misc.Unsafe;

/**
 * Unchecked loads and stores at native addresses. An access that raises SIGBUS causes an {@link InternalError}, which
 * may be thrown later; see {@link PendingFault}.
 */
final class NativeMemory {
    private static final Unsafe UNSAFE = unsafe();
    private static final long ARRAY = Unsafe.ARRAY_BYTE_BASE_OFFSET;
    private static final int PAGE_BYTES = 4096;
    /**
     * Before Java 14, SIGBUS in {@code copyMemory} kills the JVM (JDK-8191278). SIGBUS in a single load or store does
     * not.
     */
    private static final boolean BULK_COPY_IS_SAFE = Runtime.version().feature() >= 14;

    private NativeMemory() {}

    static long getLong(long pointer) {
        return UNSAFE.getLongVolatile(null, pointer);
    }

    static void putLong(long pointer, long value) {
        UNSAFE.putOrderedLong(null, pointer, value);
    }

    static void read(long pointer, byte[] into, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, into.length);
        if (BULK_COPY_IS_SAFE) {
            UNSAFE.copyMemory(null, pointer, into, ARRAY + offset, length);
        } else {
            int done = 0;
            for (; done <= length - Long.BYTES; done += Long.BYTES) {
                UNSAFE.putLong(into, ARRAY + offset + done, UNSAFE.getLong(pointer + done));
            }
            for (; done < length; done++) {
                into[offset + done] = UNSAFE.getByte(pointer + done);
            }
        }
        // A copy that faults in its second page leaves zeros, or words loaded earlier, in the rest of the array. These
        // bytes may happen to be correct and pass the caller's checksum, and the JVM would then throw the error in
        // unrelated code. So raise the error here.
        if ((pointer & (PAGE_BYTES - 1)) + length > PAGE_BYTES
                && (!BULK_COPY_IS_SAFE || into[offset + length - 1] == 0)) {
            PendingFault.raise();
        }
    }

    static void write(long pointer, byte[] from, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, from.length);
        if (BULK_COPY_IS_SAFE) {
            UNSAFE.copyMemory(from, ARRAY + offset, null, pointer, length);
        } else {
            int done = 0;
            for (; done <= length - Long.BYTES; done += Long.BYTES) {
                UNSAFE.putLong(pointer + done, UNSAFE.getLong(from, ARRAY + offset + done));
            }
            for (; done < length; done++) {
                UNSAFE.putByte(pointer + done, from[offset + done]);
            }
        }
    }

    private static Unsafe unsafe() {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return (Unsafe) field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("This JVM has no sun.misc.Unsafe", e);
        }
    }
}
