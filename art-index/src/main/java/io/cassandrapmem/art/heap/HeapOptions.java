package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * The options for opening a heap. Each setter returns this object. Not thread-safe: one thread sets the options, and
 * {@link Heap#open} reads them only before it returns.
 */
public final class HeapOptions {
    public static final long MIN_SIZE_BYTES = 32L << 20;
    public static final long MAX_SIZE_BYTES = Layout.ADDRESS_SPACE_BYTES;

    private static final long MIB = 1 << 20;
    private static final long GIB = 1 << 30;
    private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

    final long sizeBytes;
    long growthLimitBytes = MAX_SIZE_BYTES;
    Durability durability = Durability.POWER;
    LongConsumer syncListener = nanos -> {};
    Consumer<Throwable> stopListener = cause -> {};
    LongSupplier leaveFreeBytes = () -> 0;
    long keptCachedBytes;
    int shards;
    long logBytes;
    Witness witness = Witness.NONE;
    boolean background = true;
    Supplier<String> bootId = HeapOptions::kernelBootId;

    /** Creates the default options for a heap whose segments and log may together take up to {@code sizeBytes}. */
    public HeapOptions(long sizeBytes) {
        if (sizeBytes < MIN_SIZE_BYTES || sizeBytes > MAX_SIZE_BYTES) {
            throw new HeapException("A heap takes from 32 MiB to 8 TiB, not " + sizeBytes + " bytes.");
        }
        this.sizeBytes = sizeBytes;
        // Each shard keeps a partly filled page for every size class in use. That overhead matters only in a small
        // heap, so a small heap gets fewer shards.
        this.shards = sizeBytes < GIB ? 4 : sizeBytes < 64 * GIB ? 16 : Layout.MAX_SHARDS;
        this.logBytes = Math.min(Math.max(sizeBytes / 32 / MIB, 2), 128) * MIB;
    }

    public HeapOptions durability(Durability value) {
        durability = value;
        return this;
    }

    /**
     * Limits the total size of the heap's segments. The size given to the constructor still determines the default
     * number of shards and the default size of the log.
     */
    public HeapOptions growUpTo(long bytes) {
        if (bytes < MIN_SIZE_BYTES) {
            throw new IllegalArgumentException("A heap needs 32 MiB, not " + bytes + " bytes");
        }
        growthLimitBytes = bytes;
        return this;
    }

    /**
     * Sets the listener that receives the duration in nanoseconds of each sync of the log. The listener runs on a
     * thread that is waiting for its commit, and so delays that thread.
     */
    public HeapOptions onSync(LongConsumer listener) {
        syncListener = listener;
        return this;
    }

    /**
     * Sets the listener that is called once if a failure stops the heap's commits. The listener runs on a thread of its
     * own, and may close the heap. In a heap {@linkplain #withoutThreads without threads}, the listener runs inside the
     * call that failed, and must not close the heap.
     */
    public HeapOptions onStop(Consumer<Throwable> listener) {
        stopListener = listener;
        return this;
    }

    /**
     * Sets how many bytes growth must leave free on the heap's file system. The heap calls the supplier every second
     * and before each growth. A growth may run inside a commit, so the supplier must not write to the heap. A new heap
     * creates its first segment regardless of this limit.
     */
    public HeapOptions leaveFree(LongSupplier bytes) {
        leaveFreeBytes = bytes;
        return this;
    }

    /**
     * Makes a heap on a file read its blocks into the page cache in the background, while the pages that hold blocks
     * have at most this size. By default, only reads bring blocks into the page cache.
     */
    public HeapOptions keepCachedUpTo(long bytes) {
        keptCachedBytes = bytes;
        return this;
    }

    /** Sets the number of shards of a new heap. An existing heap keeps the number that it was created with. */
    public HeapOptions shards(int value) {
        if (value < 1 || value > Layout.MAX_SHARDS) {
            throw new IllegalArgumentException("A heap has from 1 to " + Layout.MAX_SHARDS + " shards, not " + value);
        }
        shards = value;
        return this;
    }

    /**
     * Sets the size of the log, which a heap on a file uses for power durability. The size bounds the work of recovery.
     */
    public HeapOptions logBytes(long value) {
        if (value <= 0 || value % Layout.LINE_BYTES != 0) {
            throw new IllegalArgumentException("A log takes a whole number of cache lines, not " + value + " bytes");
        }
        logBytes = value;
        return this;
    }

    public HeapOptions witness(Witness value) {
        witness = value;
        return this;
    }

    /**
     * Makes the heap start no background thread. Growth and checkpoints then run in the commit that needs them, and the
     * caller must call {@link Heap#tidy}.
     */
    public HeapOptions withoutThreads() {
        background = false;
        return this;
    }

    /**
     * Sets the boot id to use instead of the kernel's. A changed boot id tells the heap that the machine has rebooted.
     */
    public HeapOptions bootId(String value) {
        bootId = () -> value;
        return this;
    }

    private static String kernelBootId() {
        try {
            return Files.readString(BOOT_ID).trim();
        } catch (IOException e) {
            throw new HeapException(
                    "Cannot read " + BOOT_ID + ", which tells a restart from a reboot. Mount /proc.", e);
        }
    }
}
