package io.cassandrapmem.node.table;

/**
 * Thrown for a write that did not fit in its heap, after the refusal has been logged and counted. The exception has no
 * stack trace, because a full heap refuses many writes.
 */
public final class WriteRefusedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    WriteRefusedException(String message) {
        super(message, null, false, false);
    }
}
