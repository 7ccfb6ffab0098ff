package io.cassandrapmem.local;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StartRollbackTest {
    @TempDir
    Path root;

    private NodeDirectory directory;

    @BeforeEach
    void nameDirectory() {
        directory = new NodeDirectory(root.resolve("node"));
    }

    private static Path write(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        return Files.writeString(file, text);
    }

    private void failToStart(Path heap) throws IOException {
        StartRollback rollback = new StartRollback(directory, heap);
        write(directory.rememberedOptions(), "new");
        write(directory.pidFile(), "1");
        write(directory.systemLog(), "new");
        write(directory.data().resolve("new"), "new");
        write(heap.resolve("new"), "new");
        rollback.run();
    }

    @Test
    void aFreshDirectoryKeepsOnlyItsLogsAndWhatItHad() throws IOException {
        write(directory.root().resolve("hints/mine"), "old");

        failToStart(directory.defaultHeap());

        assertThat(directory.root().toFile().list()).containsExactlyInAnyOrder("logs", "hints");
    }

    @Test
    void aNodeThatHasRunGetsItsOptionsBackAndLosesNoStorage() throws IOException {
        write(directory.rememberedOptions(), "old");
        write(directory.data().resolve("old"), "old");

        failToStart(directory.defaultHeap());

        assertThat(directory.rememberedOptions()).hasContent("old");
        assertThat(directory.data().toFile().list()).containsExactlyInAnyOrder("old", "new");
        assertThat(directory.defaultHeap().resolve("new")).exists();
    }

    @Test
    void aNewHeapElsewhereKeepsTheDataDirectoryThatItIsPairedWith() throws IOException {
        failToStart(root.resolve("heap"));

        assertThat(root.resolve("heap/new")).exists();
        assertThat(directory.data().resolve("new")).exists();
    }
}
