package io.cassandrapmem.storage.partition;

/**
 * Abandons a commit that was meant to be brief, because its merge would read far more than the update changes. The
 * caller leaves the update to a thread that may take its time.
 */
public final class MergeTooLongException extends RuntimeException {
    private static final long serialVersionUID = 1;

    MergeTooLongException() {
        super(null, null, false, false);
    }
}
