package io.cassandrapmem.art;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.llpl.Place;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the README's example as a user would, against the library's classes and their dependencies. */
class ExampleTest {
    @Test
    void visitsAreCountedAcrossRuns(@TempDir(factory = Place.Disk.class) Path directory) throws Exception {
        assertThat(visit(directory, "grace", "ada", "grace")).isEqualTo("ada 1\ngrace 2\n");
        assertThat(visit(directory, "ada", "alan")).isEqualTo("ada 2\nalan 1\ngrace 2\n");
    }

    private static String visit(Path directory, String... names) throws Exception {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "--class-path",
                System.getProperty("java.class.path"),
                "src/example/java/Visits.java",
                directory.toString()));
        command.addAll(List.of(names));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }
}
