package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.PendingFault;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.OptionalLong;

/**
 * Encodes and checks mutable words. A word holds a 48-bit value above 16 check bits. The check bits are the XOR of the
 * value's three 16-bit parts and a hash of the word's address. A word with any one bit flipped fails the check, and so
 * does a word of all zeros or all ones. A word that was written to the wrong address passes only once in 32,768 times.
 */
final class CheckedWord {
    static final int VALUE_BITS = 48;
    private static final int CHECK_BITS = Long.SIZE - VALUE_BITS;
    private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;
    private static final VarHandle WORD = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private CheckedWord() {}

    /** Returns the 64 bits to store at an address: the value with its check bits. */
    static long seal(long address, long value) {
        if (value >>> VALUE_BITS != 0) {
            throw new IllegalArgumentException(value + " does not fit a word");
        }
        return value << CHECK_BITS | check(address, value);
    }

    static long load(Medium medium, long address) {
        try {
            return checked(medium, address, medium.getLong(address));
        } catch (InternalError fault) {
            throw MemoryFault.unreadable(medium.placeOf(address), fault);
        }
    }

    /**
     * Checks consecutive words that no thread is changing, and stores their values where no reader can reach them. Far
     * faster than a load and a store of each word.
     */
    static void copy(Medium medium, long from, long to, int count) {
        byte[] bytes = new byte[count * Long.BYTES];
        try {
            medium.read(from, bytes, 0, bytes.length);
            for (int at = 0; at < bytes.length; at += Long.BYTES) {
                WORD.set(bytes, at, seal(to + at, checked(medium, from + at, (long) WORD.get(bytes, at))));
            }
        } catch (InternalError fault) {
            throw MemoryFault.unreadable(medium.placeOf(from), fault);
        }
        medium.write(to, bytes, 0, bytes.length);
    }

    private static long checked(Medium medium, long address, long word) {
        long value = uncheckedValue(word);
        if ((word & 0xFFFF) != check(address, value)) {
            throw MemoryFault.damage(medium, address, "a word fails its check bits");
        }
        return value;
    }

    /** Returns the word's value, or empty if the word is damaged. For callers that have another copy of the word. */
    static OptionalLong tryLoad(Medium medium, long address) {
        try {
            return OptionalLong.of(load(medium, address));
        } catch (HeapDamagedException e) {
            return OptionalLong.empty();
        }
    }

    /**
     * Returns all 64 bits of a word without checking them. Slower than {@link #load}, as it raises any pending fault.
     */
    static long loadUnchecked(Medium medium, long address) {
        try {
            long word = medium.getLong(address);
            PendingFault.raise();
            return word;
        } catch (InternalError fault) {
            throw MemoryFault.unreadable(medium.placeOf(address), fault);
        }
    }

    static long uncheckedValue(long word) {
        return word >>> CHECK_BITS;
    }

    static void store(Medium medium, long address, long value) {
        medium.putLong(address, seal(address, value));
    }

    /**
     * Stores a word, and throws if its cache line is unreadable, because a flush of such a line would kill the process.
     * Slower than {@link #store}.
     */
    static void storeForFlush(Medium medium, long address, long value) {
        try {
            store(medium, address, value);
            PendingFault.raise();
        } catch (InternalError fault) {
            throw MemoryFault.unreadable(medium.placeOf(address), fault);
        }
    }

    /** Stores a word and makes it durable, whatever the medium. */
    static void persist(Medium medium, long address, long value) {
        storeForFlush(medium, address, value);
        medium.flush(address, Long.BYTES);
        medium.sync(address, Long.BYTES);
    }

    /** A multiplicative hash. The high bits of the result are the best mixed. */
    static long hash(long number) {
        return number * GOLDEN_RATIO;
    }

    private static long check(long address, long value) {
        return (value ^ value >>> 16 ^ value >>> 32 ^ (hash(address) >>> VALUE_BITS | 1)) & 0xFFFF;
    }
}
