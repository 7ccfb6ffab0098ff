package io.cassandrapmem.art.sim;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/**
 * Bytes that are written back in units, with the means to undo each store to a unit since it was last durable. Copies
 * share their pages until one of them writes.
 */
final class Device {
    static final int PAGE_BYTES = 4096;

    private static final byte[] ZEROS = new byte[PAGE_BYTES];
    private static final VarHandle LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** Zero if there is nothing to keep track of, because no store is ever durable. */
    private final int unitBytes;
    /** The part of a unit that is never torn. */
    private final int atomBytes;

    private final Map<Long, Undo> undos = new HashMap<>();
    private byte[][] pages = {};
    private boolean[] owned = {};

    /** What one store overwrote, and the stores before it. */
    private record Undo(long position, byte[] bytes, Undo older, int count) {}

    Device(int unitBytes, int atomBytes) {
        this.unitBytes = unitBytes;
        this.atomBytes = atomBytes;
    }

    void resize(long sizeBytes) {
        int known = pages.length;
        pages = Arrays.copyOf(pages, (int) ((sizeBytes + PAGE_BYTES - 1) / PAGE_BYTES));
        owned = Arrays.copyOf(owned, pages.length);
        Arrays.fill(pages, Math.min(known, pages.length), pages.length, ZEROS);
        undos.keySet().removeIf(unit -> unit * unitBytes >= sizeBytes);
    }

    long getLong(long position) {
        return (long) LONG.get(pages[(int) (position / PAGE_BYTES)], (int) (position % PAGE_BYTES));
    }

    void putLong(long position, long value) {
        remember(position, Long.BYTES);
        LONG.set(own(position), (int) (position % PAGE_BYTES), value);
    }

    void read(long position, byte[] into, int offset, int length) {
        for (int done = 0, piece; done < length; done += piece) {
            long at = position + done;
            piece = (int) Math.min(length - done, PAGE_BYTES - at % PAGE_BYTES);
            System.arraycopy(pages[(int) (at / PAGE_BYTES)], (int) (at % PAGE_BYTES), into, offset + done, piece);
        }
    }

    void write(long position, byte[] from, int offset, int length) {
        int step = unitBytes == 0 ? PAGE_BYTES : unitBytes;
        for (int done = 0, piece; done < length; done += piece) {
            long at = position + done;
            piece = (int) Math.min(length - done, step - at % step);
            remember(at, piece);
            System.arraycopy(from, offset + done, own(at), (int) (at % PAGE_BYTES), piece);
        }
    }

    void flip(long position, int bit) {
        own(position)[(int) (position % PAGE_BYTES)] ^= (byte) (1 << bit);
    }

    void persist(long position, long length) {
        for (long unit = position / unitBytes; unit * unitBytes < position + length; unit++) {
            undos.remove(unit);
        }
    }

    void persistAll() {
        undos.clear();
    }

    /** Takes on another device's content, as durable. */
    void copy(Device source) {
        pages = source.pages.clone();
        owned = new boolean[pages.length];
        Arrays.fill(source.owned, false);
    }

    /** Takes on what a crash leaves of a device like this one. */
    void copy(Device source, Fault fault, Random random) {
        copy(source);
        switch (fault) {
            case KILL -> undos.putAll(source.undos);
            case DROP -> source.undos.values().forEach(undo -> undo(undo, undo.count, 0, Long.MAX_VALUE));
            case TEAR -> {
                // One lost unit among many that were kept finds other faults than the reverse does.
                double loss = new double[] {0.05, 0.3, 0.6, 0.95}[random.nextInt(4)];
                source.undos.forEach((unit, undo) -> tear(unit * unitBytes, undo, loss, random));
            }
            case KEEP -> {}
        }
    }

    private void tear(long start, Undo undo, double loss, Random random) {
        int step = random.nextBoolean() ? unitBytes : atomBytes;
        for (long from = start; from < start + unitBytes; from += step) {
            if (random.nextDouble() < loss) {
                undo(undo, random.nextBoolean() ? undo.count : 1 + random.nextInt(undo.count), from, from + step);
            }
        }
    }

    /** Undoes the newest stores to a unit, as far as they lie in a range. */
    private void undo(Undo newest, int stores, long from, long to) {
        Undo undo = newest;
        for (int i = 0; i < stores; i++, undo = undo.older) {
            long start = Math.max(from, undo.position);
            int length = (int) (Math.min(to, undo.position + undo.bytes.length) - start);
            if (length > 0) {
                System.arraycopy(
                        undo.bytes, (int) (start - undo.position), own(start), (int) (start % PAGE_BYTES), length);
            }
        }
    }

    private void remember(long position, int length) {
        if (unitBytes > 0) {
            byte[] old = new byte[length];
            read(position, old, 0, length);
            undos.compute(
                    position / unitBytes,
                    (unit, older) -> new Undo(position, old, older, older == null ? 1 : older.count + 1));
        }
    }

    private byte[] own(long position) {
        int page = (int) (position / PAGE_BYTES);
        if (!owned[page]) {
            pages[page] = pages[page].clone();
            owned[page] = true;
        }
        return pages[page];
    }
}
