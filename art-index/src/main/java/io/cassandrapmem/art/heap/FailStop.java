package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stops a heap's commits after a failure or a shutdown, until the heap is opened again. After a failed sync, the kernel
 * may have dropped the dirty pages and cleared the error. So a retry that succeeds proves nothing, and only recovery
 * can determine what is stored.
 *
 * <p>Thread-safe without locks. The first failure is kept, and neither a failure nor a shutdown is ever reset.
 */
final class FailStop {
    private static final Logger LOG = LoggerFactory.getLogger(FailStop.class);

    private final String location;
    private final Consumer<Throwable> listener;
    private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    private volatile boolean shutDown;

    /** @param listener receives the first failure, on the thread on which that failure occurred */
    FailStop(String location, Consumer<Throwable> listener) {
        this.location = location;
        this.listener = listener;
    }

    /**
     * Runs a step whose failure would leave the heap in an unknown state. If the step throws, stops the heap's commits
     * and rethrows. If an earlier step has failed, throws without running this step.
     */
    void guard(Runnable step) {
        requireNotFailed();
        try {
            step.run();
        } catch (RuntimeException | Error e) {
            recordFailure(e);
            throw e;
        }
    }

    private void recordFailure(Throwable cause) {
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

    boolean hasFailed() {
        return failure.get() != null;
    }

    boolean isShutDown() {
        return shutDown;
    }

    void requireNotFailed() {
        Throwable cause = failure.get();
        if (cause != null) {
            throw new HeapException(
                    "The heap in " + location + " has stopped taking writes: " + cause.getMessage()
                            + " Remove the cause and restart; every acknowledged write is recovered.",
                    cause);
        }
    }

    void requireWritable() {
        requireNotFailed();
        if (shutDown) {
            throw new HeapException("The heap in " + location + " is not open for writing.");
        }
    }
}
