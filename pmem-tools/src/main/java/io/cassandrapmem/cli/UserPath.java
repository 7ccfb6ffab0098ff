package io.cassandrapmem.cli;

import io.cassandrapmem.config.UserInput;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;

/** Reads a path as a user types it on a command line. */
public final class UserPath {
    private UserPath() {}

    /** Returns the absolute path. It expands {@code ~}, because the shell does not expand it after an equals sign. */
    public static Path of(String typed) {
        try {
            return UserInput.path(typed, System.getenv().getOrDefault("HOME", System.getProperty("user.home")))
                    .toAbsolutePath()
                    .normalize();
        } catch (InvalidPathException e) {
            throw new Refusal("'" + typed + "' is not a path: " + e.getReason() + ".", e);
        }
    }
}
