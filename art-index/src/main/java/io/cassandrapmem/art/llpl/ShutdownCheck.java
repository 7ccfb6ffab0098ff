package io.cassandrapmem.art.llpl;

import com.intel.pmem.llpl.Heap;
import com.sun.jna.Function;
import com.sun.jna.ptr.IntByReference;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapLostException;
import io.cassandrapmem.art.medium.MediumKind;
import java.nio.file.Path;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Creates and opens the pools of one heap, and enables PMDK's check for unsafe shutdowns only where the check can work.
 *
 * <p>NVDIMMs count the power losses in which they could not save their buffers. PMDK records that count and a dirty
 * flag in an open pool, and refuses a dirty pool if the count or the NVDIMMs have changed. From version 2.1, PMDK also
 * refuses a pool that has the check enabled on a device without such a counter. The check is therefore tried only on
 * {@code dax}, and is turned off if PMDK reports that the device has no counter.
 *
 * <p>An instance is guarded by the monitor of its {@link LlplMedium}, once the medium is open. The monitor of this
 * class guards PMDK's setting for new pools, which is global to the process. It is taken after the medium's monitor.
 */
final class ShutdownCheck {
    private static final Logger LOG = LoggerFactory.getLogger(ShutdownCheck.class);
    private static final String NO_COUNTER = "Unsafe shutdown count is not supported";
    private static final String SETTING = "sds.at_create";
    private static final int PMEMPOOL_FEAT_SHUTDOWN_STATE = 2;
    /** False if PMDK was built without the check, or {@code PMEMOBJ_CONF} turns it off. */
    private static final boolean ALLOWED = control("pmemobj_ctl_get", 0) != 0;

    /** Whether pools are created and opened with the check on. Changes only from true to false. */
    private boolean enabled;

    ShutdownCheck(MediumKind kind) {
        enabled = kind == MediumKind.DAX && ALLOWED;
    }

    Heap create(Path file, Supplier<Heap> create) {
        return withFallback(file, () -> {
            synchronized (ShutdownCheck.class) {
                control("pmemobj_ctl_set", enabled ? 1 : 0);
                try {
                    return create.get();
                } finally {
                    control("pmemobj_ctl_set", ALLOWED ? 1 : 0);
                }
            }
        });
    }

    /**
     * @param closedCleanly true if the heap had shut down, so that no write can have been lost even if the pool's dirty
     *     flag is set
     */
    Heap open(Path file, boolean closedCleanly) {
        if (closedCleanly || !new PoolHeader(file).wasLeftOpenOnNvdimms()) {
            return withFallback(file, () -> {
                new PoolHeader(file).reset(enabled);
                return Heap.openHeap(file.toString());
            });
        }
        try {
            return Heap.openHeap(file.toString());
        } catch (com.intel.pmem.llpl.HeapException e) {
            if (messageContains(e, NO_COUNTER) || messageContains(e, "ADR failure")) {
                throw new HeapLostException(
                        file + " was in use on NVDIMMs that have since lost power unsafely, or it was moved from them"
                                + " without a drain, so acknowledged writes may be missing. Move it back and drain the node,"
                                + " or save its rows with `pmemtool export` and start empty (`pmemtool reset`). PMDK says: "
                                + e.getMessage(),
                        e);
            }
            throw e;
        }
    }

    /**
     * Opens the pool on a devdax device. The header of a device cannot be written with file I/O, so libpmempool is used
     * if the check must be turned off.
     */
    Heap openDevice(Path device) {
        try {
            return Heap.openHeap(device.toString());
        } catch (com.intel.pmem.llpl.HeapException e) {
            if (!messageContains(e, NO_COUNTER) || !turnOff(device.toString())) {
                throw e;
            }
            return Heap.openHeap(device.toString());
        }
    }

    /** Runs {@code attempt}. If it fails because the device has no counter, turns the check off and runs it again. */
    private Heap withFallback(Path file, Supplier<Heap> attempt) {
        try {
            return attempt.get();
        } catch (com.intel.pmem.llpl.HeapException e) {
            if (!enabled || !messageContains(e, NO_COUNTER)) {
                throw e;
            }
            LOG.warn("The device of {} does not count unsafe shutdowns, so PMDK cannot notice one", file);
            enabled = false;
            return attempt.get();
        }
    }

    private static boolean messageContains(RuntimeException failure, String words) {
        return String.valueOf(failure.getMessage()).contains(words);
    }

    /** Turns the check off in a closed pool, and returns whether that succeeded. */
    private static boolean turnOff(String pool) {
        return Function.getFunction("libpmempool.so.1", "pmempool_feature_disable")
                        .invokeInt(new Object[] {pool, PMEMPOOL_FEAT_SHUTDOWN_STATE, 0})
                == 0;
    }

    /** Gets or sets PMDK's setting for new pools, depending on {@code function}, and returns the setting's value. */
    private static int control(String function, int value) {
        IntByReference argument = new IntByReference(value);
        if (Function.getFunction("libpmemobj.so.1", function).invokeInt(new Object[] {null, SETTING, argument}) != 0) {
            throw new HeapException("PMDK has no setting " + SETTING + ". Install PMDK 1.12 or later.");
        }
        return argument.getValue();
    }
}
