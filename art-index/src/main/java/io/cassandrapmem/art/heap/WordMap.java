package io.cassandrapmem.art.heap;

import java.util.Arrays;

/**
 * A map from addresses to non-negative values that keeps the order of first insertion and is cheap to clear. Entries
 * are never removed singly, and at most a quarter of the hash slots are in use.
 *
 * <p>Not thread-safe: a map is changed by one thread at a time, normally under a shard's lock.
 */
final class WordMap {
    static final long ABSENT = -1;
    private static final int INITIAL_ENTRIES = 16;
    /** {@link #clear} shrinks the arrays if they have grown beyond this many entries. */
    private static final int RETAINED_ENTRIES = 2048;

    private static final int SLOTS_PER_ENTRY = 4;

    private long[] addresses = new long[INITIAL_ENTRIES];
    private long[] values = new long[INITIAL_ENTRIES];
    /** A hash table with linear probing. A slot holds an entry's index plus one, or 0 if the slot is empty. */
    private int[] slots = new int[INITIAL_ENTRIES * SLOTS_PER_ENTRY];

    private int size;

    int size() {
        return size;
    }

    long address(int index) {
        return addresses[index];
    }

    long value(int index) {
        return values[index];
    }

    long get(long address) {
        int entry = size == 0 ? 0 : slots[slotOf(address)];
        return entry == 0 ? ABSENT : values[entry - 1];
    }

    void put(long address, long value) {
        if (size == addresses.length) {
            resize(size * 2);
        }
        int slot = slotOf(address);
        if (slots[slot] == 0) {
            addresses[size++] = address;
            slots[slot] = size;
        }
        values[slots[slot] - 1] = value;
    }

    void clear() {
        if (addresses.length > RETAINED_ENTRIES) {
            size = 0;
            resize(INITIAL_ENTRIES);
        }
        // Clear the newest entry first. An entry's probe sequence passes only the slots of older entries, so slotOf
        // still finds each remaining entry.
        while (size > 0) {
            slots[slotOf(addresses[--size])] = 0;
        }
    }

    private int slotOf(long address) {
        int mask = slots.length - 1;
        int slot = (int) (CheckedWord.hash(address) >>> Long.numberOfLeadingZeros(mask));
        while (slots[slot] != 0 && addresses[slots[slot] - 1] != address) {
            slot = (slot + 1) & mask;
        }
        return slot;
    }

    private void resize(int entries) {
        addresses = Arrays.copyOf(addresses, entries);
        values = Arrays.copyOf(values, entries);
        slots = new int[entries * SLOTS_PER_ENTRY];
        for (int index = 0; index < size; index++) {
            slots[slotOf(addresses[index])] = index + 1;
        }
    }
}
