package io.cassandrapmem.art.llpl;

import java.lang.reflect.Field;
import java.util.Objects;
import sun.misc.Unsafe;

/** Unchecked loads and stores at native addresses. */
final class Memory {
    private static final Unsafe UNSAFE = unsafe();
    private static final long ARRAY = Unsafe.ARRAY_BYTE_BASE_OFFSET;

    private Memory() {}

    static long getLong(long pointer) {
        return UNSAFE.getLongVolatile(null, pointer);
    }

    static void putLong(long pointer, long value) {
        UNSAFE.putOrderedLong(null, pointer, value);
    }

    static void read(long pointer, byte[] into, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, into.length);
        UNSAFE.copyMemory(null, pointer, into, ARRAY + offset, length);
    }

    static void write(long pointer, byte[] from, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, from.length);
        UNSAFE.copyMemory(from, ARRAY + offset, null, pointer, length);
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
