package io.cassandrapmem.cli;

import java.io.IOException;
import java.nio.file.AccessDeniedException;

/** The body of a program, whose failure is to be one message on standard error and exit status 1. */
public interface Command {
    /** Returns the exit status. */
    int run() throws IOException;

    static int exitStatusOf(Command command) {
        try {
            return command.run();
        } catch (Refusal e) {
            System.err.println("error: " + e.getMessage());
        } catch (AccessDeniedException e) {
            System.err.println("error: no permission to use " + e.getFile() + ". Run as the user who owns the node.");
        } catch (IOException e) {
            System.err.println("error: cannot use a file: " + e);
        }
        return 1;
    }
}
