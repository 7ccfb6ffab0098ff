package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Runs the commands in {@code scripts/}, and other programs. */
record Scripts(Path root) {
    String run(String script, List<String> arguments) {
        return system(
                Stream.concat(Stream.of(root.resolve("scripts").resolve(script).toString()), arguments.stream())
                        .toList());
    }

    /** Runs a command, and returns its output. Throws {@link IllegalStateException} if the command fails. */
    static String system(List<String> command) {
        try {
            // Output goes to a file, because a pipe would stay open while any child of the command still runs.
            Path output = Files.createTempFile("bench", ".out");
            try {
                Process process = new ProcessBuilder(command)
                        .redirectErrorStream(true)
                        .redirectOutput(output.toFile())
                        .start();
                if (process.onExit().join().exitValue() != 0) {
                    throw new IllegalStateException(
                            String.join(" ", command) + " failed:\n" + Files.readString(output));
                }
                return Files.readString(output);
            } finally {
                Files.delete(output);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
