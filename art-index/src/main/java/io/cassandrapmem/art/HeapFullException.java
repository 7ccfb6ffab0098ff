package io.cassandrapmem.art;

/** A commit did not fit, and changed nothing. It has no stack trace, because a full heap throws many. */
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
