package io.cassandrapmem.cli;

/** A command cannot be carried out. The message is all the user sees, so it gives the cause and the remedy. */
public final class Refusal extends RuntimeException {
    public Refusal(String message) {
        super(message);
    }

    public Refusal(String message, Throwable cause) {
        super(message, cause);
    }
}
