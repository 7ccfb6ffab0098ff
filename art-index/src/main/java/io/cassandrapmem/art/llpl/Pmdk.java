package io.cassandrapmem.art.llpl;

import com.intel.pmem.llpl.AnyHeap;
import io.cassandrapmem.art.HeapException;
import java.lang.reflect.Method;
import org.jspecify.annotations.Nullable;

/** Loads LLPL and PMDK, and reaches the two things that LLPL does not make public. */
final class Pmdk {
    private static final @Nullable String PROBLEM = load();

    private Pmdk() {}

    static void require() {
        if (PROBLEM != null) {
            throw new HeapException(PROBLEM);
        }
    }

    /** The native address at which the pool is mapped. */
    static long base(AnyHeap pool) {
        return (Long) invoke(pool, "poolHandle");
    }

    static void close(AnyHeap pool) {
        invoke(pool, "close");
    }

    private static Object invoke(AnyHeap pool, String name) {
        try {
            Method method = AnyHeap.class.getDeclaredMethod(name);
            method.setAccessible(true);
            return method.invoke(pool);
        } catch (ReflectiveOperationException e) {
            throw new HeapException("The LLPL on the class path is not version 1.2.0: " + name + "() failed.", e);
        }
    }

    private static @Nullable String load() {
        String platform = System.getProperty("os.name") + " " + System.getProperty("os.arch");
        if (!platform.equals("Linux amd64")) {
            return "LLPL runs on Linux x86-64 only, and this is " + platform + ".";
        }
        try {
            Class.forName(AnyHeap.class.getName());
            return null;
        } catch (LinkageError | ClassNotFoundException e) {
            return "Cannot load PMDK (" + e.getMessage() + "). Install libpmemobj1 and libpmempool1 (Debian, Ubuntu) or"
                    + " libpmemobj and libpmempool (RHEL), or put their folder on LD_LIBRARY_PATH. If they are there, check"
                    + " that java.io.tmpdir is writable and not mounted noexec.";
        }
    }
}
