package io.cassandrapmem.art.sim;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Witness;
import io.cassandrapmem.art.medium.LogFile;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.io.IOError;
import java.io.IOException;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * Simulates a machine with one heap, its log and its witness, all stored in Java arrays.
 *
 * <h2>Fault model</h2>
 *
 * <ul>
 *   <li><b>dax</b>: a store is durable once its 64-byte line is flushed. Until then, a power loss may leave the line
 *       with any content that the line has had since it was last durable, or leave each of its aligned 8-byte words
 *       with a value from a different time. Syncs do nothing.
 *   <li><b>file</b>: a store is durable once its 4 KiB page is synced. Until then, a power loss may leave any version
 *       of the page since it was last durable, independently of other pages. Flushes do nothing.
 *   <li><b>memory</b>: a power loss leaves no segment and no log.
 *   <li>The <b>log</b> behaves like a file, but in 512-byte sectors instead of pages. A crash during a resize may leave
 *       the log empty or short.
 *   <li>A <b>segment</b> has one extent, and appears atomically after it is formatted. The <b>witness</b> is written
 *       atomically.
 *   <li>A process <b>kill</b> keeps every store but makes none durable. A power loss changes the boot id.
 *   <li>A sync or a write of the witness can fail, the file system can be full, and a bit can flip.
 * </ul>
 *
 * A <b>crash point</b> lies before and after each flush, sync, growth, resize and witness write. {@link #crash} returns
 * an <b>image</b>, which is a new medium with the content that the crash leaves. The original medium keeps running.
 *
 * <p>Thread-safe: this object's monitor guards all state, including that of the log and the witness. The monitor is
 * held at each crash point, so no other thread can access the medium while an observer runs. An image is filled in
 * under the monitor of its original, before any other thread can see the image.
 */
public final class SimulatedMedium implements Medium {
    public static final int LINE_BYTES = 64;

    private static final int SECTOR_BYTES = 512;

    private final MediumKind kind;
    private final Device heap;
    private final Device logDevice = new Device(SECTOR_BYTES, SECTOR_BYTES);
    private final Log log = new Log();

    private int extents;
    /** Fewer than {@link #extents} while a segment is being formatted. */
    private int finishedExtents;

    private int roomExtents = Integer.MAX_VALUE;
    private long logBytes;
    private Witness.Testimony testimony;
    private int boots;
    /** Matches the callers whose flushes and syncs do nothing. Null if there are none. */
    private Predicate<StackWalker.StackFrame> suppressed;

    private boolean syncsFail;
    private volatile Consumer<DoubleConsumer> syncPieces = progress -> {};
    private WitnessFault witnessFault = WitnessFault.NONE;
    private Observer observer = new Observer() {};

    /** Receives the events of one medium, under that medium's monitor. Images do not inherit the observer. */
    public interface Observer {
        /** @param before true just before the step takes effect, and false just after */
        default void crashPoint(boolean before) {}

        default void loaded(long address, int length) {}

        /**
         * Not called on a file, where a flush does nothing. Likewise, {@link #synced} is not called for ignored syncs.
         */
        default void flushed(long address, int length) {}

        default void synced() {}
    }

    /**
     * How a write of the witness fails. {@code WITH_EFFECT} throws but stores the new record, as happens when a rename
     * succeeds and the sync of its directory then fails.
     */
    public enum WitnessFault {
        NONE,
        WITHOUT_EFFECT,
        WITH_EFFECT
    }

    public SimulatedMedium(MediumKind kind) {
        this.kind = kind;
        this.heap = switch (kind) {
            case DAX -> new Device(LINE_BYTES, Long.BYTES);
            case FILE -> new Device(Device.PAGE_BYTES, Device.PAGE_BYTES);
            case MEMORY -> new Device(0, 0);
        };
    }

    /** Options that make a run repeatable, with this machine's witness and boot id, two shards and a small log. */
    public synchronized HeapOptions options() {
        return new HeapOptions(256 << 20)
                .withoutThreads()
                .durability(kind == MediumKind.MEMORY ? Durability.PROCESS : Durability.POWER)
                .shards(2)
                .logBytes(64 << 10)
                .bootId(bootId())
                .witness(witness());
    }

    public synchronized String bootId() {
        return "boot " + boots;
    }

    /** Returns a new medium with content that a crash at this moment could leave. */
    public synchronized SimulatedMedium crash(Fault fault, Random random) {
        SimulatedMedium image = successor(kind);
        image.boots += fault == Fault.KILL ? 0 : 1;
        if (kind == MediumKind.MEMORY && fault != Fault.KILL) {
            image.extents = 0;
            image.finishedExtents = 0;
            image.logBytes = 0;
        } else {
            image.heap.copy(heap, fault, random);
            image.heap.resize((long) finishedExtents * EXTENT_BYTES);
            image.logDevice.copy(logDevice, fault, random);
        }
        return image;
    }

    /** Returns a medium of the given kind with this medium's current content, all durable, as if copied and synced. */
    public synchronized SimulatedMedium copyTo(MediumKind other) {
        SimulatedMedium copy = successor(other);
        copy.heap.copy(heap);
        copy.logDevice.copy(logDevice);
        return copy;
    }

    private SimulatedMedium successor(MediumKind successorKind) {
        SimulatedMedium next = new SimulatedMedium(successorKind);
        next.extents = finishedExtents;
        next.finishedExtents = finishedExtents;
        next.roomExtents = roomExtents;
        next.logBytes = logBytes;
        next.testimony = testimony;
        next.boots = boots;
        next.suppressed = suppressed;
        return next;
    }

    public synchronized void observe(Observer value) {
        observer = value;
    }

    /** Makes the file system full once the heap has this many extents. Images inherit the limit. */
    public synchronized SimulatedMedium roomFor(int value) {
        roomExtents = value;
        return this;
    }

    /** Makes flushes and syncs do nothing when their caller matches the predicate. Images inherit the predicate. */
    public synchronized SimulatedMedium suppress(Predicate<StackWalker.StackFrame> callSite) {
        suppressed = callSite;
        return this;
    }

    /** Sets whether syncs throw. A sync that throws makes nothing durable. */
    public synchronized void failSyncs(boolean value) {
        syncsFail = value;
    }

    /** Sets what a sync in pieces does before it makes anything durable. Other threads may use the medium meanwhile. */
    public void duringSyncInPieces(Consumer<DoubleConsumer> reportProgress) {
        syncPieces = reportProgress;
    }

    public synchronized void failWitness(WitnessFault value) {
        witnessFault = value;
    }

    public synchronized void flipBit(long address, int bit) {
        heap.flip(address, bit);
    }

    public Witness witness() {
        return new SimulatedWitness();
    }

    @Override
    public MediumKind kind() {
        return kind;
    }

    @Override
    public String location() {
        return "simulated-" + kind;
    }

    @Override
    public String placeOf(long address) {
        return location() + "/segment-" + address / EXTENT_BYTES + " at offset " + address % EXTENT_BYTES;
    }

    @Override
    public synchronized int[] firstExtents() {
        return IntStream.range(0, extents).toArray();
    }

    @Override
    public synchronized int extents() {
        return extents;
    }

    @Override
    public void beginWriting() {
        // Opening this medium writes nothing, so there are no deferred writes to make now.
    }

    @Override
    public synchronized long getLong(long address) {
        checkWord(address);
        observer.loaded(address, Long.BYTES);
        return heap.getLong(address);
    }

    @Override
    public synchronized void putLong(long address, long value) {
        checkWord(address);
        heap.putLong(address, value);
    }

    @Override
    public synchronized void read(long address, byte[] into, int offset, int length) {
        check(address, length);
        observer.loaded(address, length);
        heap.read(address, into, offset, length);
    }

    @Override
    public synchronized void write(long address, byte[] from, int offset, int length) {
        check(address, length);
        heap.write(address, from, offset, length);
    }

    @Override
    public synchronized void flush(long address, int length) {
        check(address, length);
        if (kind != MediumKind.FILE) {
            observer.flushed(address, length);
            persist(() -> {
                if (kind == MediumKind.DAX) {
                    heap.persist(address, length);
                }
            });
        }
    }

    @Override
    public synchronized void sync(long address, int length) {
        check(address, length);
        if (kind == MediumKind.FILE) {
            sync(() -> heap.persist(address, length));
        }
    }

    @Override
    public synchronized void sync() {
        if (kind == MediumKind.FILE) {
            sync(heap::persistAll);
        }
    }

    @Override
    public void sync(DoubleConsumer progress) {
        syncPieces.accept(progress);
        sync();
    }

    @Override
    public synchronized int extentsToCome(long limitBytes) {
        return (int) Math.max(0, Math.min(limitBytes / EXTENT_BYTES, roomExtents) - extents);
    }

    @Override
    public synchronized boolean grow(long limitBytes, Runnable format) {
        if (extentsToCome(limitBytes) == 0) {
            return false;
        }
        long start = (long) extents++ * EXTENT_BYTES;
        heap.resize(start + EXTENT_BYTES);
        format.run();
        if (kind == MediumKind.FILE) {
            heap.persist(start, EXTENT_BYTES);
        }
        step(() -> finishedExtents = extents);
        return true;
    }

    @Override
    public LogFile log() {
        return log;
    }

    /** Changes nothing, so that the medium can be opened again. */
    @Override
    public void close() {}

    private void sync(Runnable effect) {
        if (syncsFail) {
            throw new HeapException("Cannot sync " + location() + ": Input/output error.");
        }
        observer.synced();
        persist(effect);
    }

    private void persist(Runnable effect) {
        step(suppressed != null && suppressed.test(caller()) ? () -> {} : effect);
    }

    private void step(Runnable effect) {
        assert Thread.holdsLock(this) : "other threads must not access the medium at a crash point";
        observer.crashPoint(true);
        effect.run();
        observer.crashPoint(false);
    }

    private static StackWalker.StackFrame caller() {
        return StackWalker.getInstance()
                .walk(frames -> frames.filter(
                                frame -> !frame.getClassName().startsWith(SimulatedMedium.class.getName()))
                        .findFirst())
                .orElseThrow();
    }

    private void checkWord(long address) {
        check(address, Long.BYTES);
        if (address % Long.BYTES != 0) {
            throw new AssertionError("The word at " + address + " is not aligned");
        }
    }

    private void check(long address, int length) {
        long offset = address & (EXTENT_BYTES - 1);
        if (address >>> EXTENT_SHIFT >= extents || offset < EXTENT_HEAD_BYTES || offset + length > EXTENT_BYTES) {
            throw new HeapDamagedException(
                    location(), length + " bytes at address " + address + " lie outside the heap");
        }
    }

    private final class Log implements LogFile {
        @Override
        public String location() {
            return SimulatedMedium.this.location() + "/log";
        }

        @Override
        public long sizeBytes() {
            synchronized (SimulatedMedium.this) {
                return logBytes;
            }
        }

        @Override
        public void resize(long sizeBytes) {
            synchronized (SimulatedMedium.this) {
                if (sizeBytes != logBytes) {
                    for (long size : new long[] {0, sizeBytes / 2, sizeBytes}) {
                        step(() -> {
                            logBytes = size;
                            logDevice.resize(size);
                        });
                    }
                }
            }
        }

        @Override
        public void read(long position, byte[] into, int offset, int length) {
            synchronized (SimulatedMedium.this) {
                Objects.checkFromIndexSize(position, length, logBytes);
                logDevice.read(position, into, offset, length);
            }
        }

        @Override
        public void write(long position, byte[] from, int offset, int length) {
            synchronized (SimulatedMedium.this) {
                Objects.checkFromIndexSize(position, length, logBytes);
                logDevice.write(position, from, offset, length);
            }
        }

        @Override
        public void sync() {
            synchronized (SimulatedMedium.this) {
                SimulatedMedium.this.sync(logDevice::persistAll);
            }
        }
    }

    private final class SimulatedWitness implements Witness {
        @Override
        public Optional<Testimony> read() {
            synchronized (SimulatedMedium.this) {
                return Optional.ofNullable(testimony);
            }
        }

        @Override
        public void write(Testimony value) {
            synchronized (SimulatedMedium.this) {
                if (witnessFault != WitnessFault.WITHOUT_EFFECT) {
                    step(() -> testimony = value);
                }
                if (witnessFault != WitnessFault.NONE) {
                    // Cassandra reports a failed write as an Error.
                    throw new IOError(new IOException("No space left on device"));
                }
            }
        }

        @Override
        public String location() {
            return "the simulated witness";
        }
    }
}
