package io.cassandrapmem.art.heap;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The latest failure of a step that is retried until it succeeds. Of a run of failures, only the first failure and the
 * success that ends the run are logged.
 *
 * <p>The owner calls {@link #failed} and {@link #succeeded} under its own monitor. Any thread may call
 * {@link #failure}.
 */
final class LastFailure {
    private static final Logger LOG = LoggerFactory.getLogger(LastFailure.class);

    private final String step;
    /** The message of the latest failure, or null if the step has not failed since it last succeeded. */
    private volatile @Nullable String failure;

    /** @param step describes the step in messages, after the word "Cannot" */
    LastFailure(String step) {
        this.step = step;
    }

    void failed(Throwable cause) {
        if (failure == null) {
            LOG.warn("Cannot {}. The heap takes writes, and will try again", step, cause);
        }
        failure = "Cannot " + step + ": " + (cause.getMessage() == null ? cause : cause.getMessage());
    }

    void succeeded() {
        if (failure != null) {
            LOG.info("The failure to {} has ended", step);
            failure = null;
        }
    }

    Optional<String> failure() {
        return Optional.ofNullable(failure);
    }
}
