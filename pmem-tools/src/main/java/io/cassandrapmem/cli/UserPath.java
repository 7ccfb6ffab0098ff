package io.cassandrapmem.cli;

import io.cassandrapmem.config.UserInput;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a path as a user types it on a command line. */
public final class UserPath {
    private static final Pattern VARIABLE = Pattern.compile("\\$(\\{\\w+}|[A-Za-z_]\\w*)");

    private UserPath() {}

    /** Refuses a path that is yet to be made, and in which a shell variable has not been expanded. */
    public static void requireNoVariable(Path path) {
        for (Path part = path; part != null && !Files.exists(part); part = part.getParent()) {
            Matcher variable = VARIABLE.matcher(part.getFileName().toString());
            if (variable.find()) {
                throw new Refusal(path + " has " + variable.group() + " in its name, which neither this command nor"
                        + " cassandra.yaml expands. Write the path out.");
            }
        }
    }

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
