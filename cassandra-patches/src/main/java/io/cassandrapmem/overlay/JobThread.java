package io.cassandrapmem.overlay;

import com.google.common.base.Throwables;
import java.io.IOError;
import java.io.IOException;

/**
 * Marks a thread while it runs one of the engine's jobs. Cassandra's SSTable code hands some file errors to
 * {@code disk_failure_policy} before it throws them. On a marked thread it only throws them, and the job tries again.
 */
public final class JobThread {
    private static final ThreadLocal<Boolean> MARKED = ThreadLocal.withInitial(() -> false);

    private JobThread() {}

    /** A file error of work that a job has handed on. It has no cause, so that no failure policy recognises it. */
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

    /** Makes work that the calling thread is about to give to another thread a part of the caller's job, if it is running one. */
    public static Runnable handOn(Runnable work) {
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

    public static boolean isCurrent() {
        return MARKED.get();
    }
}
