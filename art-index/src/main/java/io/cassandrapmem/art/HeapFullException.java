package io.cassandrapmem.art;

/**
 * Thrown when the heap has no room for a commit. The commit has changed nothing. The exception has no stack trace,
 * because a full heap throws it often.
 */
public final class HeapFullException extends HeapException {
    private static final long serialVersionUID = 1;

    public HeapFullException(String message) {
        super(message);
    }

    @Override
    public synchronized Throwable fillInStackTrace() {
        return this;
    }
}
