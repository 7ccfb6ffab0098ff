package io.cassandrapmem.overlay;

import com.google.common.base.Throwables;
import java.io.IOError;
import java.io.IOException;

/**
 * Marks a thread while it runs one of the engine's jobs. Cassandra's SSTable code passes some file errors to
 * {@code disk_failure_policy}, which may stop the node, before it throws them. On a marked thread, Cassandra only
 * throws such an error, and the job tries again.
 *
 * <p>The mark is thread-local, and there is no other state.
 */
public final class JobThread {
    private static final ThreadLocal<Boolean> MARKED = ThreadLocal.withInitial(() -> false);

    private JobThread() {}

    /**
     * Replaces a file error in work that was wrapped by {@link #propagate}. The original error is in the message and is
     * not the cause, so that no failure policy finds it in the chain of causes.
     */
    public static final class FileFailure extends IllegalStateException {
        private static final long serialVersionUID = 1;

        private FileFailure(Throwable error) {
            super(error.toString());
        }
    }

    /** Runs work on the calling thread, with the mark set. Calls may nest. */
    public static void run(Runnable work) {
        boolean wasMarked = MARKED.get();
        MARKED.set(true);
        try {
            work.run();
        } finally {
            MARKED.set(wasMarked);
        }
    }

    /**
     * Wraps work that the calling thread is about to submit to another thread. If the caller is running a job, the
     * result runs the work with the mark set, and throws a {@link FileFailure} in place of a file error. Otherwise the
     * work is returned unchanged.
     *
     * <p>Called from {@code CompactionManager.submitIndexBuild}, on the thread that asks for the index build.
     */
    public static Runnable propagate(Runnable work) {
        return !isCurrent()
                ? work
                : () -> {
                    try {
                        run(work);
                    } catch (RuntimeException | IOError e) {
                        if (Throwables.getRootCause(e) instanceof IOException) {
                            throw new FileFailure(Throwables.getRootCause(e));
                        }
                        throw e;
                    }
                };
    }

    /**
     * Returns whether the calling thread is running one of the engine's jobs. Called from {@link Hooks#isHandledByJob}, and
     * from {@code StorageAttachedIndexGroup.getFlushObserver} on the thread that writes an SSTable.
     */
    public static boolean isCurrent() {
        return MARKED.get();
    }
}
