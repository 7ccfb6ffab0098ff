package io.cassandrapmem.node.job;

/**
 * Thrown when a job cannot continue until an outside condition changes, such as the free space on a disk. The message
 * says what the job needs.
 */
public final class JobBlockedException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    public JobBlockedException(String message) {
        super(message);
    }
}
