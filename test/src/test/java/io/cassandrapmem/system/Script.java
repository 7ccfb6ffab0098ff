package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A finished run of one of the commands in {@code scripts/}, with standard output and error interleaved. */
public record Script(List<String> command, int status, String output) {
    static final Path ROOT =
            Path.of(System.getProperty("root.directory", "..")).toAbsolutePath().normalize();
    /** The timeout is long because the first script to run also builds the engine. */
    private static final long TIMEOUT_MINUTES = 10;

    public static Script run(String name, List<String> arguments) {
        List<String> command =
                new ArrayList<>(List.of(ROOT.resolve("scripts").resolve(name).toString()));
        command.addAll(arguments);
        return run(command);
    }

    static Script run(List<String> command) {
        try {
            // Output goes to a file, because a pipe would stay open while any child of the script still runs.
            Path output = Files.createTempFile("script", ".out");
            Process process = new ProcessBuilder(command)
                    .redirectErrorStream(true)
                    .redirectOutput(output.toFile())
                    .start();
            try {
                int status = process.onExit()
                        .orTimeout(TIMEOUT_MINUTES, TimeUnit.MINUTES)
                        .join()
                        .exitValue();
                return new Script(command, status, Files.readString(output));
            } finally {
                process.destroyForcibly();
                Files.delete(output);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public boolean succeeded() {
        return status == 0;
    }

    /** Asserts that the command succeeded, and returns its output. */
    public String orFail() {
        assertThat(status)
                .as("the status of %s, which printed:%n%s", command, output)
                .isZero();
        return output;
    }

    /** Compiles a file of {@code test/src/test/c} for LD_PRELOAD, and returns the library. */
    static Path compileLibrary(String source, Path library) {
        List<String> command =
                new ArrayList<>(List.of("cc -shared -fPIC -Wall -Wextra -Werror -U_FORTIFY_SOURCE -o".split(" ")));
        command.addAll(List.of(
                library.toString(),
                ROOT.resolve("test/src/test/c").resolve(source).toString(),
                "-ldl"));
        run(command).orFail();
        return library;
    }
}
