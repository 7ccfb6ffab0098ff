package io.cassandrapmem.art.llpl;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.jna.Function;
import com.sun.jna.Memory;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/**
 * Makes the kernel fail one kind of system call with an error, including calls by PMDK and the JDK. It installs a
 * seccomp filter on a new thread, so it needs no privilege, affects no other thread, and ends with that thread.
 */
public final class FailingCall {
    public static final int EIO = 5;
    public static final int EINVAL = 22;
    public static final int EMFILE = 24;
    public static final int ENOSPC = 28;

    private static final int PR_SET_SECCOMP = 22;
    private static final int PR_SET_NO_NEW_PRIVS = 38;
    private static final int SECCOMP_MODE_FILTER = 2;
    private static final int RETURN_ERRNO = 0x5_0000;
    private static final int RETURN_ALLOW = 0x7fff_0000;
    private static final int BPF_LOAD = 0x20;
    private static final int BPF_JUMP_IF_EQUAL = 0x15;
    private static final int BPF_RETURN = 0x06;
    private static final int ARGUMENTS_OFFSET = 16;

    private final Call call;
    private final int errno;
    /**
     * Each condition is an offset in {@code struct seccomp_data}, and the 32-bit value that must be at that offset.
     */
    private final List<int[]> conditions = new ArrayList<>();

    /** System calls, with their numbers on x86-64. */
    public enum Call {
        WRITE(1),
        MMAP(9),
        PREAD(17),
        MSYNC(26),
        MADVISE(28),
        FLOCK(73),
        FSYNC(74),
        FDATASYNC(75),
        FTRUNCATE(77),
        RENAME(82),
        MKDIR(83),
        CHMOD(90),
        OPENAT(257),
        UNLINKAT(263),
        FALLOCATE(285),
        RENAMEAT2(316);

        private final int number;

        Call(int number) {
            this.number = number;
        }
    }

    /** With an {@code errno} of zero, the call does nothing and returns zero. */
    public FailingCall(Call call, int errno) {
        this.call = call;
        this.errno = errno;
        conditions.add(new int[] {0, call.number});
    }

    /** Fails only the calls in which the low 32 bits of an argument have this value. */
    public FailingCall where(int argument, int value) {
        conditions.add(new int[] {ARGUMENTS_OFFSET + argument * Long.BYTES, value});
        return this;
    }

    /** Returns the number of a descriptor with which this process has the file open. */
    public static int descriptorOf(Path file) throws IOException {
        try (DirectoryStream<Path> descriptors = Files.newDirectoryStream(Path.of("/proc/self/fd"))) {
            for (Path descriptor : descriptors) {
                if (Files.exists(descriptor) && Files.isSameFile(descriptor, file)) {
                    return Integer.parseInt(descriptor.getFileName().toString());
                }
            }
        }
        throw new AssertionError(file + " is not open");
    }

    /**
     * Runs {@code work} on a thread on which the matching calls fail, and rethrows its exception. The classes that
     * {@code work} uses should be loaded already, because class loading makes system calls too.
     */
    public void during(Runnable work) throws Throwable {
        FutureTask<Void> task = new FutureTask<>(
                () -> {
                    install();
                    work.run();
                },
                null);
        new Thread(task).start();
        try {
            task.get();
        } catch (ExecutionException e) {
            throw e.getCause();
        }
    }

    private void install() {
        List<Long> program = new ArrayList<>();
        for (int i = 0; i < conditions.size(); i++) {
            program.add(instruction(BPF_LOAD, 0, conditions.get(i)[0]));
            program.add(instruction(
                    BPF_JUMP_IF_EQUAL,
                    2 * (conditions.size() - i) - 1,
                    conditions.get(i)[1]));
        }
        program.add(instruction(BPF_RETURN, 0, RETURN_ERRNO | errno));
        program.add(instruction(BPF_RETURN, 0, RETURN_ALLOW));
        try (Memory filter = new Memory((2L + program.size()) * Long.BYTES)) {
            filter.setLong(0, program.size());
            filter.setPointer(Long.BYTES, filter.share(2 * Long.BYTES));
            filter.write(
                    2 * Long.BYTES, program.stream().mapToLong(Long::longValue).toArray(), 0, program.size());
            Function prctl = Function.getFunction("c", "prctl");
            assumeTrue(
                    prctl.invokeInt(new Object[] {PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L}) == 0
                            && prctl.invokeInt(new Object[] {PR_SET_SECCOMP, (long) SECCOMP_MODE_FILTER, filter}) == 0,
                    "this kernel has no seccomp filters");
        }
    }

    private static long instruction(int code, int skipIfFalse, int operand) {
        return code | (long) skipIfFalse << 24 | (long) operand << 32;
    }

    @Override
    public String toString() {
        return call + " with errno " + errno;
    }
}
