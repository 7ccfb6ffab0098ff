package io.cassandrapmem.storage.format;

/** Bytes that no encoder of this package produced. The caller knows, and should add, where they came from. */
public final class FormatException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public FormatException(String message) {
        super(message);
    }

    public FormatException(String message, Throwable cause) {
        super(message, cause);
    }
}
