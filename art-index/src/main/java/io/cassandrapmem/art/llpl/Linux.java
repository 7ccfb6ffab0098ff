package io.cassandrapmem.art.llpl;

import com.sun.jna.Library;
import com.sun.jna.Native;
import io.cassandrapmem.art.HeapException;
import java.nio.file.Path;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/**
 * The system calls that Java lacks, or offers only on channels that an interrupt would close. The constants and struct
 * layouts are for x86-64, the only platform that LLPL runs on.
 */
final class Linux {
    static final int PAGE_BYTES = 4096;

    private static final int FAILED = -1;
    private static final int O_RDONLY = 0;
    private static final int O_RDWR = 2;
    private static final int O_CLOEXEC = 0x80000;
    private static final int O_TMPFILE = 0x410000;
    private static final int OWNER_ONLY = 0x180;
    private static final int PROT_READ = 1;
    private static final int PROT_READ_WRITE = 3;
    private static final int MAP_SHARED = 1;
    private static final int MAP_PRIVATE_NORESERVE = 0x4002;
    private static final int MAP_SHARED_VALIDATE_SYNC = 0x80003;
    private static final int MAP_ANONYMOUS = 0x20;
    private static final int MADV_WILLNEED = 3;
    private static final int MADV_DONTNEED = 4;
    private static final int MADV_COLLAPSE = 25;
    private static final int MS_SYNC = 4;
    private static final int LOCK_EXCLUSIVE_NOW = 6;
    private static final int EIO = 5;
    private static final int EWOULDBLOCK = 11;
    private static final int EINVAL = 22;
    private static final int ENODATA = 61;
    private static final int EBADMSG = 74;
    private static final int EILSEQ = 84;
    private static final int EOPNOTSUPP = 95;
    private static final int EUCLEAN = 117;
    private static final int EHWPOISON = 133;
    private static final long SYS_STAT = 4;
    private static final int STAT_WORDS = 18;
    private static final int STAT_BLOCKS = 8;
    private static final int STAT_BLOCK_BYTES = 512;
    private static final int RUSAGE_THREAD = 1;
    private static final int RUSAGE_WORDS = 18;
    private static final int RUSAGE_MAJOR_FAULTS = 9;

    private static final LibC C = Native.load("c", LibC.class);

    private Linux() {}

    /**
     * The C library, bound by JNA. A call has failed only if it returns -1; a successful call may also set
     * {@code errno}.
     */
    interface LibC extends Library {
        int open(String path, int flags, int mode);

        int close(int descriptor);

        int flock(int descriptor, int operation);

        int fsync(int descriptor);

        int fdatasync(int descriptor);

        int fallocate(int descriptor, int mode, long offset, long length);

        long mmap(long pointer, long length, int protection, int flags, int descriptor, long offset);

        int munmap(long pointer, long length);

        int mprotect(long pointer, long length, int protection);

        int madvise(long pointer, long length, int advice);

        int mincore(long pointer, long length, byte[] result);

        int getrusage(int who, long[] result);

        long pread(int descriptor, long pointer, long length, long offset);

        int msync(long pointer, long length, int flags);

        int statfs(String path, long[] result);

        long syscall(long number, String path, long[] result);

        String strerror(int errno);
    }

    /** An open file, directory or device. Has no mutable state; the owner must close it exactly once. */
    static final class Descriptor implements AutoCloseable {
        private final Path path;
        private final int number;

        private Descriptor(Path path, int flags) {
            this.path = path;
            this.number = (int) call("open", path, () -> C.open(path.toString(), flags | O_CLOEXEC, OWNER_ONLY));
        }

        /**
         * Takes an exclusive lock, which lasts until this descriptor is closed. Returns false if another descriptor
         * holds the lock.
         */
        boolean tryLock() {
            return succeeds("lock", path, () -> C.flock(number, LOCK_EXCLUSIVE_NOW), EWOULDBLOCK);
        }

        /** Syncs a file with its attributes, or a directory with its entries. */
        void sync() {
            call("sync", path, () -> C.fsync(number));
        }

        /** Reads into native memory. Returns false if the device cannot read all {@code length} bytes. */
        boolean tryRead(long offset, long pointer, long length) {
            long[] read = new long[1];
            return succeeds(
                            "read",
                            path,
                            () -> read[0] = C.pread(number, pointer, length, offset),
                            EIO,
                            ENODATA,
                            EBADMSG,
                            EILSEQ,
                            EUCLEAN,
                            EHWPOISON)
                    && read[0] == length;
        }

        void syncData() {
            call("sync", path, () -> C.fdatasync(number));
        }

        @Override
        public void close() {
            call("close", path, () -> C.close(number));
        }
    }

    static Descriptor open(Path path) {
        return new Descriptor(path, O_RDONLY);
    }

    /** Syncs a file with its attributes, or a directory with its entries. */
    static void sync(Path path) {
        try (Descriptor descriptor = open(path)) {
            descriptor.sync();
        }
    }

    static void syncMapping(Path file, long pointer, long length) {
        long start = pointer & -PAGE_BYTES;
        call("sync", file, () -> C.msync(start, pointer + length - start, MS_SYNC));
    }

    /** Passes the address of each page that overlaps a mapped range and is not in the page cache. */
    static void forEachAbsentPage(Path file, long pointer, int length, LongConsumer action) {
        long start = pointer & -PAGE_BYTES;
        byte[] pages = new byte[(int) ((pointer + length - start + PAGE_BYTES - 1) / PAGE_BYTES)];
        call("examine the cached pages of", file, () -> C.mincore(start, pointer + length - start, pages));
        for (int page = 0; page < pages.length; page++) {
            if ((pages[page] & 1) == 0) {
                action.accept(start + (long) page * PAGE_BYTES);
            }
        }
    }

    /** Starts to read a mapped range into the page cache. */
    static void prefetch(Path file, long pointer, long length) {
        long start = pointer & -PAGE_BYTES;
        call("read ahead in", file, () -> C.madvise(start, pointer + length - start, MADV_WILLNEED));
    }

    /**
     * Asks the kernel to move a mapped range of a tmpfs file into huge pages, which later mappings of the file use too.
     * The range works as before if the kernel refuses: before Linux 6.1, without free huge pages, or if the host's
     * {@code shmem_enabled} is {@code deny}.
     */
    static void preferHugePages(long pointer, long length) {
        C.madvise(pointer, length & -PAGE_BYTES, MADV_COLLAPSE);
    }

    /**
     * Returns the number of the calling thread's page faults that had to read from a disk.
     *
     * @param purpose the file that the caller uses, named in error messages
     */
    static long majorFaultsOfThread(Path purpose) {
        long[] usage = new long[RUSAGE_WORDS];
        call("count the page faults in", purpose, () -> C.getrusage(RUSAGE_THREAD, usage));
        return usage[RUSAGE_MAJOR_FAULTS];
    }

    /** Fills the holes of a sparse file, where a store through a mapping could otherwise raise SIGBUS. */
    static void allocateHoles(Path file, long sizeBytes) {
        long[] stat = new long[STAT_WORDS];
        call("examine", file, () -> C.syscall(SYS_STAT, file.toString(), stat));
        if (stat[STAT_BLOCKS] * STAT_BLOCK_BYTES < sizeBytes) {
            try (Descriptor descriptor = new Descriptor(file, O_RDWR)) {
                succeeds(
                        "allocate the space of",
                        file,
                        () -> C.fallocate(descriptor.number, 0, 0, sizeBytes),
                        EOPNOTSUPP);
            }
        }
    }

    /** Maps a file so that stores stay in this process. */
    static long mapPrivately(Path file, long sizeBytes) {
        try (Descriptor descriptor = open(file)) {
            return call(
                    "map",
                    file,
                    () -> C.mmap(0, sizeBytes, PROT_READ_WRITE, MAP_PRIVATE_NORESERVE, descriptor.number, 0));
        }
    }

    /** Maps a file that is not on {@code dax} so that stores reach the file. */
    static long mapShared(Path file, long sizeBytes) {
        try (Descriptor descriptor = new Descriptor(file, O_RDWR)) {
            return call("map", file, () -> C.mmap(0, sizeBytes, PROT_READ_WRITE, MAP_SHARED, descriptor.number, 0));
        }
    }

    /**
     * Maps zero-filled anonymous pages, which use memory only once they are stored to.
     *
     * @param purpose the file that the memory is for, named in error messages
     */
    static long reserve(Path purpose, long sizeBytes) {
        return call(
                "find memory for",
                purpose,
                () -> C.mmap(0, sizeBytes, PROT_READ_WRITE, MAP_PRIVATE_NORESERVE | MAP_ANONYMOUS, -1, 0));
    }

    /** Releases the memory of pages from {@link #reserve}. The pages then read as zeros again. */
    static void discard(Path purpose, long pointer, long length) {
        call("free the memory for", purpose, () -> C.madvise(pointer, length, MADV_DONTNEED));
    }

    static void unmap(Path file, long pointer, long sizeBytes) {
        call("unmap", file, () -> C.munmap(pointer, sizeBytes));
    }

    /** Returns the magic number of the file system that holds a path. */
    static long fileSystemType(Path path) {
        long[] stat = new long[STAT_WORDS];
        call("examine", path, () -> C.statfs(path.toString(), stat));
        return stat[0];
    }

    static void allowWriting(Path file, long pointer, long length) {
        call("change the protection of", file, () -> C.mprotect(pointer, length, PROT_READ_WRITE));
    }

    /** Returns whether a file can be mapped directly (DAX), so that a flushed store needs no sync. */
    static boolean mapsDirectly(Path file) {
        try (Descriptor descriptor = open(file)) {
            return mapsSynchronously(file, descriptor.number, PROT_READ);
        }
    }

    /**
     * Returns whether a new file in a directory would be mapped directly. Probes with an unnamed temporary file, so it
     * leaves nothing behind.
     */
    static boolean newFilesMapDirectly(Path directory) {
        int[] file = new int[1];
        if (!succeeds(
                "write to",
                directory,
                () -> file[0] = C.open(directory.toString(), O_TMPFILE | O_RDWR | O_CLOEXEC, OWNER_ONLY),
                EOPNOTSUPP)) {
            return false;
        }
        try {
            return mapsSynchronously(directory, file[0], PROT_READ_WRITE);
        } finally {
            call("close a file in", directory, () -> C.close(file[0]));
        }
    }

    private static boolean mapsSynchronously(Path path, int descriptor, int protection) {
        long[] pointer = new long[1];
        boolean mapped = succeeds(
                "map",
                path,
                () -> pointer[0] = C.mmap(0, 1, protection, MAP_SHARED_VALIDATE_SYNC, descriptor, 0),
                EOPNOTSUPP,
                EINVAL);
        if (mapped) {
            unmap(path, pointer[0], 1);
        }
        return mapped;
    }

    /** Makes a system call and returns its result, or throws {@link HeapException} if the call fails. */
    static long call(String action, Path path, LongSupplier call) {
        long result = call.getAsLong();
        if (result == FAILED) {
            throw failure(action, path, Native.getLastError());
        }
        return result;
    }

    /**
     * Makes a system call. Returns true if it succeeds, and false if it fails with an {@code errno} in
     * {@code refusals}. Throws {@link HeapException} for any other error.
     */
    private static boolean succeeds(String action, Path path, LongSupplier call, int... refusals) {
        if (call.getAsLong() != FAILED) {
            return true;
        }
        int errno = Native.getLastError();
        if (IntStream.of(refusals).anyMatch(refusal -> refusal == errno)) {
            return false;
        }
        throw failure(action, path, errno);
    }

    private static HeapException failure(String action, Path path, int errno) {
        return new HeapException("Cannot " + action + " " + path + ": [" + errno + "] " + C.strerror(errno) + ".");
    }
}
