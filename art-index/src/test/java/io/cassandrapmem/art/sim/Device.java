package io.cassandrapmem.art.sim;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/**
 * Simulated storage whose bytes become durable in units, such as cache lines or pages. For each unit, the device keeps
 * an undo record of every store since the unit was last durable. Copies of a device share their pages until either
 * device writes to a page.
 *
 * <p>Not thread-safe: guarded by the monitor of the {@link SimulatedMedium} that owns the device.
 */
final class Device {
    static final int PAGE_BYTES = 4096;

    private static final byte[] ZEROS = new byte[PAGE_BYTES];
    private static final VarHandle LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** The size of a unit, or 0 if no store ever becomes durable, in which case no undo records are kept. */
    private final int unitBytes;
    /** The size of the aligned pieces of a unit that a crash never tears. */
    private final int atomBytes;

    /** Maps the number of each unit that is not durable to the undo record of the unit's newest store. */
    private final Map<Long, Undo> undos = new HashMap<>();

    private byte[][] pages = {};
    /** For each page, true if no other device shares the page, so that it can be written in place. */
    private boolean[] owned = {};

    /**
     * The bytes that one store overwrote. {@code older} is the previous store to the same unit, or null, and
     * {@code count} is the length of the chain including this record.
     */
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
        recordUndo(position, Long.BYTES);
        LONG.set(writablePage(position), (int) (position % PAGE_BYTES), value);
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
            recordUndo(at, piece);
            System.arraycopy(from, offset + done, writablePage(at), (int) (at % PAGE_BYTES), piece);
        }
    }

    void flip(long position, int bit) {
        writablePage(position)[(int) (position % PAGE_BYTES)] ^= (byte) (1 << bit);
    }

    void persist(long position, long length) {
        for (long unit = position / unitBytes; unit * unitBytes < position + length; unit++) {
            undos.remove(unit);
        }
    }

    void persistAll() {
        undos.clear();
    }

    /** Gives this new device the current content of another device, and treats all of that content as durable. */
    void copy(Device source) {
        pages = source.pages.clone();
        owned = new boolean[pages.length];
        Arrays.fill(source.owned, false);
    }

    /** Gives this new device the content that a crash leaves of another device with the same unit size. */
    void copy(Device source, Fault fault, Random random) {
        copy(source);
        switch (fault) {
            case KILL -> undos.putAll(source.undos);
            case DROP -> source.undos.values().forEach(undo -> undo(undo, undo.count, 0, Long.MAX_VALUE));
            case TEAR -> {
                // Vary the loss rate: losing a few units among many exposes different bugs than keeping a few units
                // among many.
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

    /** Undoes the newest {@code stores} stores to a unit, but only their bytes from {@code from} up to {@code to}. */
    private void undo(Undo newest, int stores, long from, long to) {
        Undo undo = newest;
        for (int i = 0; i < stores; i++, undo = undo.older) {
            long start = Math.max(from, undo.position);
            int length = (int) (Math.min(to, undo.position + undo.bytes.length) - start);
            if (length > 0) {
                System.arraycopy(
                        undo.bytes,
                        (int) (start - undo.position),
                        writablePage(start),
                        (int) (start % PAGE_BYTES),
                        length);
            }
        }
    }

    private void recordUndo(long position, int length) {
        if (unitBytes > 0) {
            byte[] old = new byte[length];
            read(position, old, 0, length);
            undos.compute(
                    position / unitBytes,
                    (unit, older) -> new Undo(position, old, older, older == null ? 1 : older.count + 1));
        }
    }

    private byte[] writablePage(long position) {
        int page = (int) (position / PAGE_BYTES);
        if (!owned[page]) {
            pages[page] = pages[page].clone();
            owned[page] = true;
        }
        return pages[page];
    }
}
