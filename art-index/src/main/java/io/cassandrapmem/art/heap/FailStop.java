package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stops a heap's commits for good. After a failed sync the kernel may have dropped the pages and forgotten the error, so
 * a retry that succeeds proves nothing: only recovery knows what is there. Safe for any thread.
 */
final class FailStop {
    private static final Logger LOG = LoggerFactory.getLogger(FailStop.class);

    private final String location;
    private final Consumer<Throwable> listener;
    private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    private volatile boolean shutDown;

    /** @param listener hears of the first failure, on the thread that met it */
    FailStop(String location, Consumer<Throwable> listener) {
        this.location = location;
        this.listener = listener;
    }

    /** Runs a step that leaves the heap in an unknown state if it fails. */
    void guard(Runnable step) {
        requireIntact();
        try {
            step.run();
        } catch (RuntimeException | Error e) {
            blow(e);
            throw e;
        }
    }

    private void blow(Throwable cause) {
        if (failure.compareAndSet(null, cause)) {
            LOG.error("The heap in {} takes no more writes until it is opened again", location, cause);
            listener.accept(cause);
        }
    }

    Optional<Throwable> cause() {
        return Optional.ofNullable(failure.get());
    }

    void shutDown() {
        shutDown = true;
    }

    boolean isBlown() {
        return failure.get() != null;
    }

    boolean isShutDown() {
        return shutDown;
    }

    void requireIntact() {
        Throwable cause = failure.get();
        if (cause != null) {
            throw new HeapException(
                    "The heap in " + location + " has stopped taking writes: " + cause.getMessage()
                            + " Remove the cause and restart; every acknowledged write is recovered.",
                    cause);
        }
    }

    void requireWritable() {
        requireIntact();
        if (shutDown) {
            throw new HeapException("The heap in " + location + " is not open for writing.");
        }
    }
}
