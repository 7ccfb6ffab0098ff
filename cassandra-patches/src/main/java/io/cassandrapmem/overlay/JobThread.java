package io.cassandrapmem.overlay;

/**
 * Marks a thread while it runs one of the engine's jobs. Cassandra's SSTable code hands some file errors to
 * {@code disk_failure_policy} before it throws them. On a marked thread it only throws them, and the job tries again.
 */
public final class JobThread {
    private static final ThreadLocal<Boolean> MARKED = ThreadLocal.withInitial(() -> false);

    private JobThread() {}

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

    public static boolean isCurrent() {
        return MARKED.get();
    }
}
