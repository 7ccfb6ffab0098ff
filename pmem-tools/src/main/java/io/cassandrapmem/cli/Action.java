package io.cassandrapmem.cli;

import java.io.IOException;

/** A command or subcommand. Its picocli annotations give its options and its help, and {@link Program} fills its fields. */
public interface Action {
    /**
     * Carries the command out.
     *
     * @throws Refusal if the command fails, or finds a problem that the exit status must report
     */
    void run(Console console) throws IOException;

    /** The process's exit status after {@link #run} has returned. */
    default int exitStatus() {
        return 0;
    }
}
