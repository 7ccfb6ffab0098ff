package io.cassandrapmem.art.heap;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The latest failure of a step that is retried until it succeeds. Only the first failure and the next success are logged.
 * One thread at a time reports, and any may read.
 */
final class LastFailure {
    private static final Logger LOG = LoggerFactory.getLogger(LastFailure.class);

    private final String step;
    private volatile @Nullable String failure;

    /** @param step what is tried, as it follows the word "cannot" */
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
