package io.cassandrapmem.art;

/**
 * Thrown when a heap cannot be opened because acknowledged commits are gone for good: the heap is missing, or the
 * machine went down in a way that the heap's medium or durability does not survive.
 */
public final class HeapLostException extends HeapException {
    private static final long serialVersionUID = 1;

    public HeapLostException(String message) {
        super(message);
    }

    public HeapLostException(String message, Throwable cause) {
        super(message, cause);
    }
}
