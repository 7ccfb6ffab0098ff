package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/** How to open a heap. Each setter returns this object; the heap reads it only while it opens. */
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
    int shards;
    long logBytes;
    Witness witness = Witness.NONE;
    boolean background = true;
    Supplier<String> bootId = HeapOptions::kernelBootId;

    /** The defaults for a heap whose files may take this much together. */
    public HeapOptions(long sizeBytes) {
        if (sizeBytes < MIN_SIZE_BYTES || sizeBytes > MAX_SIZE_BYTES) {
            throw new HeapException("A heap takes from 32 MiB to 8 TiB, not " + sizeBytes + " bytes.");
        }
        this.sizeBytes = sizeBytes;
        // Each shard holds a part-filled page for every block size in use, which only a small heap notices.
        this.shards = sizeBytes < GIB ? 4 : sizeBytes < 64 * GIB ? 16 : Layout.MAX_SHARDS;
        this.logBytes = Math.min(Math.max(sizeBytes / 32 / MIB, 2), 128) * MIB;
    }

    public HeapOptions durability(Durability value) {
        durability = value;
        return this;
    }

    /** Stops its growth short of its size, which still decides its shards and its log. */
    public HeapOptions growUpTo(long bytes) {
        if (bytes < MIN_SIZE_BYTES) {
            throw new IllegalArgumentException("A heap needs 32 MiB, not " + bytes + " bytes");
        }
        growthLimitBytes = bytes;
        return this;
    }

    /** Hears how many nanoseconds each sync of the log has taken, while its commits wait. */
    public HeapOptions onSync(LongConsumer listener) {
        syncListener = listener;
        return this;
    }

    /**
     * Hears once that the heap has stopped taking writes because of a failure. It runs on a thread of its own, and may close
     * the heap. In a heap {@linkplain #withoutThreads without threads} it runs inside the call that failed, and must not.
     */
    public HeapOptions onStop(Consumer<Throwable> listener) {
        stopListener = listener;
        return this;
    }

    /**
     * Growth leaves this many bytes free on the heap's file system. The heap asks every second and before each growth, which
     * may be inside a commit, so the supplier must not write to the heap. A new heap makes a first segment in any case.
     */
    public HeapOptions leaveFree(LongSupplier bytes) {
        leaveFreeBytes = bytes;
        return this;
    }

    /** The number of shards of a new heap. An existing one keeps its own. */
    public HeapOptions shards(int value) {
        if (value < 1 || value > Layout.MAX_SHARDS) {
            throw new IllegalArgumentException("A heap has from 1 to " + Layout.MAX_SHARDS + " shards, not " + value);
        }
        shards = value;
        return this;
    }

    /** The size of the log on a file, which bounds the work of recovery. */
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

    /** Starts no thread: growth and checkpoints run in the commit that needs them, and the caller tidies. */
    public HeapOptions withoutThreads() {
        background = false;
        return this;
    }

    /** Stands in for the kernel's boot id. */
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
