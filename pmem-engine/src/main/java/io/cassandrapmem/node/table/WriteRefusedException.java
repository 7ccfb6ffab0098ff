package io.cassandrapmem.node.table;

/** A write that did not fit in its heap, and has been logged and counted. It has no stack trace, because a full heap throws many. */
public final class WriteRefusedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    WriteRefusedException(String message) {
        super(message, null, false, false);
    }
}
