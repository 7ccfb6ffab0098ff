package io.cassandrapmem.art.heap;

import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Background work that never needs more than one run at a time. A request is ignored while a run is queued or in
 * progress. If a run throws, the failure is logged, and the next request runs the work again.
 *
 * <p>Thread-safe: any thread may request a run, which takes place wherever the executor runs it.
 */
final class BackgroundTask {
    private static final Logger LOG = LoggerFactory.getLogger(BackgroundTask.class);

    private final String description;
    private final Executor executor;
    private final Runnable work;
    /** True from an accepted request until the end of its run. */
    private final AtomicBoolean requested = new AtomicBoolean();

    BackgroundTask(String description, Executor executor, Runnable work) {
        this.description = description;
        this.executor = executor;
        this.work = work;
    }

    void request() {
        if (!requested.get() && requested.compareAndSet(false, true)) {
            executor.execute(this::run);
        }
    }

    private void run() {
        try {
            work.run();
        } catch (RuntimeException | Error e) {
            LOG.error("Cannot {}", description, e);
        } finally {
            requested.set(false);
        }
    }
}
