package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The commands in {@code scripts/}, and the system's. */
record Scripts(Path root) {
    String run(String script, List<String> arguments) {
        return system(
                Stream.concat(Stream.of(root.resolve("scripts").resolve(script).toString()), arguments.stream())
                        .toList());
    }

    /** Returns the output of a command that has succeeded. */
    static String system(List<String> command) {
        try {
            // A file, since a pipe stays open for as long as any process that the command leaves behind.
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
