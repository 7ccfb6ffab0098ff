package io.cassandrapmem.storage.format;

/**
 * Thrown for bytes that no encoder of this package could have produced. This package does not know which table or file
 * the bytes came from, so the caller should add that to the error.
 */
public final class FormatException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public FormatException(String message) {
        super(message);
    }

    public FormatException(String message, Throwable cause) {
        super(message, cause);
    }
}
