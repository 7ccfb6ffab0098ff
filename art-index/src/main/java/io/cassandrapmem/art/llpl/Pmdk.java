package io.cassandrapmem.art.llpl;

import com.intel.pmem.llpl.AnyHeap;
import com.intel.pmem.llpl.MemoryAccessor;
import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Loads LLPL and PMDK, and uses reflection for the three operations that LLPL does not make public: getting a pool's
 * address, closing a pool, and flushing by address.
 */
public final class Pmdk {
    private static final @Nullable String PROBLEM = load();

    private Pmdk() {}

    /** Returns why no heap can be opened in this process, with the remedy, or empty if LLPL and PMDK are loaded. */
    public static Optional<String> problem() {
        return Optional.ofNullable(PROBLEM);
    }

    /** Returns false if the platform itself saves the CPU's caches at a power loss. PMDK must have loaded. */
    public static boolean needsFlushes() {
        require();
        return !Flush.IS_NEEDLESS;
    }

    static void require() {
        if (PROBLEM != null) {
            throw new HeapException(PROBLEM);
        }
    }

    /** Returns the native address at which the pool is mapped. */
    static long base(AnyHeap pool) {
        return (Long) invoke(pool, "poolHandle");
    }

    static void close(AnyHeap pool) {
        invoke(pool, "close");
    }

    /** Flushes the cache lines of any mapped range, and waits for them, unless the platform needs no flush. */
    static void flush(long pointer, long length) {
        if (!Flush.IS_NEEDLESS) {
            try {
                Flush.CALL.invokeExact(pointer, length);
            } catch (RuntimeException | Error e) {
                throw e;
            } catch (Throwable e) {
                throw new AssertionError("LLPL's flush has no checked exception", e);
            }
        }
    }

    /** Initialised at the first flush, when LLPL's native library has been loaded. */
    private static final class Flush {
        static final MethodHandle CALL;
        /** True if the platform itself saves the CPU's caches at a power loss. */
        static final boolean IS_NEEDLESS;

        static {
            try {
                MethodHandles.Lookup llpl = MethodHandles.privateLookupIn(MemoryAccessor.class, MethodHandles.lookup());
                CALL = llpl.findStatic(
                        MemoryAccessor.class, "nativeFlush", MethodType.methodType(void.class, long.class, long.class));
                IS_NEEDLESS = (boolean) llpl.findStaticVarHandle(MemoryAccessor.class, "ELIDE_FLUSHES", boolean.class)
                        .get();
            } catch (ReflectiveOperationException e) {
                throw new LinkageError("The LLPL on the class path is not version 1.2.0", e);
            }
        }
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

    /** Loads the native libraries. Returns null on success, or else the problem and its remedy. */
    private static @Nullable String load() {
        String platform = System.getProperty("os.name") + " " + System.getProperty("os.arch");
        if (!platform.equals("Linux amd64")) {
            return "LLPL runs on Linux x86-64 only, and this is " + platform + ".";
        }
        try {
            for (Path parent : scratchDirectories()) {
                if (loadThrough(parent)) {
                    return null;
                }
            }
            return "LLPL unpacks its native library, and none of " + scratchDirectories()
                    + " is writable and mounted without noexec. Name such a directory with -Djava.io.tmpdir.";
        } catch (IOException e) {
            return "Cannot unpack LLPL's native library: " + e + ". Name a writable directory with -Djava.io.tmpdir.";
        } catch (LinkageError | ClassNotFoundException e) {
            return "Cannot load PMDK (" + e.getMessage() + "). Install libpmemobj1 and libpmempool1 (Debian, Ubuntu) or"
                    + " libpmemobj and libpmempool (RHEL), or put their folder on LD_LIBRARY_PATH.";
        }
    }

    private static List<Path> scratchDirectories() {
        return Stream.of(
                        System.getProperty("java.io.tmpdir"),
                        System.getProperty("jna.tmpdir"),
                        "/var/tmp",
                        System.getProperty("user.home"))
                .filter(Objects::nonNull)
                .map(Path::of)
                .collect(Collectors.toList());
    }

    /**
     * Makes LLPL unpack and load its native library in a temporary folder under {@code parent}. Deletes the folder at
     * once, because LLPL by itself would leave a file behind at each SIGKILL.
     *
     * @return false if {@code parent} is not a writable directory, or files in it cannot be executed
     */
    private static boolean loadThrough(Path parent) throws IOException, ClassNotFoundException {
        if (!Files.isDirectory(parent) || !Files.isWritable(parent)) {
            return false;
        }
        Path folder = Files.createTempDirectory(parent, "llpl");
        Path library = folder.resolve("libllpl.so");
        try {
            Files.createFile(
                    library, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            if (!Files.isExecutable(library)) {
                return false;
            }
            com.intel.pmem.llpl.Util.setLLPLTempDirectory(folder.toString());
            Class.forName(AnyHeap.class.getName());
            return true;
        } finally {
            Files.deleteIfExists(library);
            Files.delete(folder);
        }
    }
}
