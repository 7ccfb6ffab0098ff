package io.cassandrapmem.art;

import org.jspecify.annotations.Nullable;

/** Thrown when a heap cannot do what was asked. The message names the cause and any remedy. */
public class HeapException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public HeapException(String message) {
        super(message);
    }

    public HeapException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}
