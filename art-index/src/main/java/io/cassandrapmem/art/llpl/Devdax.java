package io.cassandrapmem.art.llpl;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapRefusedException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** What the kernel says about a devdax device, and whether the device holds a pool. Immutable. */
public final class Devdax {
    private static final byte[] POOL_SIGNATURE = "PMEMOBJ".getBytes(US_ASCII);

    private final Path device;
    /** The device's folder in sysfs, which older kernels list as a class and newer kernels as a bus. */
    private final Path attributes;

    public Devdax(Path device) {
        this.device = device;
        try {
            long number = (Long) Files.getAttribute(device, "unix:rdev");
            long major = (number >>> 8) & 0xFFF;
            long minor = (number & 0xFF) | ((number >>> 12) & 0xFFF00);
            this.attributes = Path.of("/sys/dev/char", major + ":" + minor).toRealPath();
        } catch (IOException e) {
            HeapRefusedException refusal = new HeapRefusedException(
                    device + " is not a devdax device that the kernel knows. `daxctl list` shows those that are.");
            refusal.initCause(e);
            throw refusal;
        }
    }

    /** A device is persistent if an NVDIMM bus provides it. Otherwise it is volatile CXL or soft-reserved memory. */
    boolean isPersistent() {
        return attributes.toString().contains("/ndbus");
    }

    public long sizeBytes() {
        Path size = attributes.resolve("size");
        try {
            return Long.parseLong(Files.readString(size).strip());
        } catch (IOException e) {
            throw new HeapException("Cannot read " + size + ": " + e, e);
        }
    }

    /** Refuses a device that this user cannot open. */
    void requireAccess() {
        if (!Files.isReadable(device) || !Files.isWritable(device)) {
            throw new HeapRefusedException("User " + System.getProperty("user.name") + " cannot read and write "
                    + device + ". Make that user its owner, with a udev rule.");
        }
    }

    /**
     * Returns whether the device holds a PMDK pool. LLPL's own test answers no at any error, and so would report a busy
     * heap as missing.
     *
     * @throws HeapRefusedException if the device cannot be opened, or another process has its pool open
     */
    boolean holdsPool() {
        requireAccess();
        try (Linux.Descriptor descriptor = Linux.open(device)) {
            if (!descriptor.tryLock()) {
                throw HeapPath.inUse(device);
            }
        }
        long sizeBytes = sizeBytes();
        long pointer = Linux.mapShared(device, sizeBytes);
        try {
            byte[] start = new byte[POOL_SIGNATURE.length];
            NativeMemory.read(pointer, start, 0, start.length);
            return Arrays.equals(start, POOL_SIGNATURE);
        } finally {
            Linux.unmap(device, pointer, sizeBytes);
        }
    }
}
