package io.cassandrapmem.node.job;

/** Says that a job cannot go on until something changes, such as the free space on a disk. Its message names what is needed. */
public final class JobBlockedException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    public JobBlockedException(String message) {
        super(message);
    }
}
