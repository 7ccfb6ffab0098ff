package io.cassandrapmem.art.llpl;

import com.intel.pmem.llpl.Heap;
import com.sun.jna.Function;
import com.sun.jna.ptr.IntByReference;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.MediumKind;
import java.nio.file.Path;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes and opens one heap's pools, with PMDK's check for unsafe shutdowns on exactly where it can work.
 *
 * <p>NVDIMMs count the power losses in which they could not save their buffers. PMDK records that count and a dirty flag in
 * an open pool, and refuses a dirty pool whose count or NVDIMMs have changed. From version 2.1 on it also refuses a pool that
 * has the check on where there is no such counter. So the check is tried on {@code dax} only, and is turned off if PMDK
 * answers that the device has no counter.
 *
 * <p>The medium's monitor guards an instance. This class's monitor guards PMDK's setting for new pools, which is global.
 */
final class ShutdownCheck {
    private static final Logger LOG = LoggerFactory.getLogger(ShutdownCheck.class);
    private static final String NO_COUNTER = "Unsafe shutdown count is not supported";
    private static final String SETTING = "sds.at_create";
    private static final int PMEMPOOL_FEAT_SHUTDOWN_STATE = 2;
    /** False if PMDK was built without the check, or {@code PMEMOBJ_CONF} turns it off. */
    private static final boolean ALLOWED = control("pmemobj_ctl_get", 0) != 0;

    private boolean on;

    ShutdownCheck(MediumKind kind) {
        on = kind == MediumKind.DAX && ALLOWED;
    }

    Heap create(Path file, Supplier<Heap> create) {
        return withFallback(file, () -> {
            synchronized (ShutdownCheck.class) {
                control("pmemobj_ctl_set", on ? 1 : 0);
                try {
                    return create.get();
                } finally {
                    control("pmemobj_ctl_set", ALLOWED ? 1 : 0);
                }
            }
        });
    }

    /** @param closedCleanly whether the heap had shut down, so that a dirty flag does not stand for any write */
    Heap open(Path file, boolean closedCleanly) {
        if (closedCleanly || !new PoolHeader(file).wasLeftOpenOnNvdimms()) {
            return withFallback(file, () -> {
                new PoolHeader(file).reset(on);
                return Heap.openHeap(file.toString());
            });
        }
        try {
            return Heap.openHeap(file.toString());
        } catch (com.intel.pmem.llpl.HeapException e) {
            if (says(e, NO_COUNTER) || says(e, "ADR failure")) {
                throw new HeapException(
                        file + " was in use on NVDIMMs that have since lost power unsafely, or it was moved from them"
                                + " without a drain, so acknowledged writes may be missing. Move it back and drain the node,"
                                + " or save its rows with `pmemtool export` and start empty (`pmemtool reset`). PMDK says: "
                                + e.getMessage(),
                        e);
            }
            throw e;
        }
    }

    /** A device's header cannot be written as a file, so libpmempool changes it. */
    Heap openDevice(Path device) {
        try {
            return Heap.openHeap(device.toString());
        } catch (com.intel.pmem.llpl.HeapException e) {
            if (!says(e, NO_COUNTER) || !turnOff(device.toString())) {
                throw e;
            }
            return Heap.openHeap(device.toString());
        }
    }

    private Heap withFallback(Path file, Supplier<Heap> attempt) {
        try {
            return attempt.get();
        } catch (com.intel.pmem.llpl.HeapException e) {
            if (!on || !says(e, NO_COUNTER)) {
                throw e;
            }
            LOG.warn("The device of {} does not count unsafe shutdowns, so PMDK cannot notice one", file);
            on = false;
            return attempt.get();
        }
    }

    private static boolean says(RuntimeException failure, String words) {
        return String.valueOf(failure.getMessage()).contains(words);
    }

    private static boolean turnOff(String pool) {
        return Function.getFunction("libpmempool.so.1", "pmempool_feature_disable")
                        .invokeInt(new Object[] {pool, PMEMPOOL_FEAT_SHUTDOWN_STATE, 0})
                == 0;
    }

    private static int control(String function, int value) {
        IntByReference argument = new IntByReference(value);
        if (Function.getFunction("libpmemobj.so.1", function).invokeInt(new Object[] {null, SETTING, argument}) != 0) {
            throw new HeapException("PMDK has no setting " + SETTING + ". Install PMDK 1.12 or later.");
        }
        return argument.getValue();
    }
}
