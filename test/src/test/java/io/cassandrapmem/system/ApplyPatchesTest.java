package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the program with which the build and the installer patch Cassandra's sources. */
class ApplyPatchesTest {
    private static final Path MODULE = Script.ROOT.resolve("cassandra-patches");

    @TempDir
    private Path folder;

    @Test
    void aHunkAppliesAlsoAtAnotherLineThanItStates() throws IOException {
        apply("@@ -7,2 +7,3 @@").orFail();

        assertThat(folder.resolve("patched/A.java")).content().isEqualTo("one\ntwo\nadded\nthree\n");
    }

    @ParameterizedTest
    @ValueSource(strings = {"@@ -2,2 +2,4 @@", "@@ -2,1 +2,2 @@", "@@ -2 +2 @@"})
    void aHunkWithWrongLineCountsIsRefused(String header) throws IOException {
        Script refused = apply(header);

        assertThat(refused.status()).isOne();
        assertThat(refused.output()).contains("a.patch", "line 3 has 2 original and 3 new lines");
        assertThat(folder.resolve("patched")).doesNotExist();
    }

    private Script apply(String header) throws IOException {
        Files.writeString(folder.resolve("A.java"), "one\ntwo\nthree\n");
        Path patch = Files.writeString(
                folder.resolve("a.patch"), "--- a/A.java\n+++ b/A.java\n" + header + "\n two\n+added\n three\n");
        return Script.run(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--class-path",
                MODULE.resolve("target/build-tools/java-diff-utils.jar").toString(),
                MODULE.resolve("src/build/java/ApplyPatches.java").toString(),
                folder.toString(),
                patch.toString(),
                folder.resolve("patched").toString(),
                folder.resolve("classes").toString()));
    }
}
