package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stops a heap's commits for good. After a failed sync the kernel may have dropped the pages and forgotten the error, so
 * a retry that succeeds proves nothing: only recovery knows what is there.
 */
final class Fuse {
    private static final Logger LOG = LoggerFactory.getLogger(Fuse.class);

    private final String location;
    private volatile @Nullable Throwable failure;
    private volatile boolean shutDown;

    Fuse(String location) {
        this.location = location;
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

    void blow(Throwable cause) {
        if (failure == null) {
            failure = cause;
            LOG.error("The heap in {} takes no more writes until it is opened again", location, cause);
        }
    }

    void shutDown() {
        shutDown = true;
    }

    boolean isBlown() {
        return failure != null;
    }

    boolean isShutDown() {
        return shutDown;
    }

    void requireIntact() {
        Throwable cause = failure;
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
