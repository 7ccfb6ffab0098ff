package io.cassandrapmem.local;

/** A command cannot be carried out. The message is all the user sees, so it gives the cause and the remedy. */
final class Refusal extends RuntimeException {
    Refusal(String message) {
        super(message);
    }

    Refusal(String message, Throwable cause) {
        super(message, cause);
    }
}
