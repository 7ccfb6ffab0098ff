package io.cassandrapmem.tool;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.Place;
import io.cassandrapmem.art.medium.ArrayMedium;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.config.HeapSettings;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DoctorCommandTest {
    @Test
    void onTmpfsItPromisesLessAndItsSettingsSaySo() throws IOException {
        Path directory = Path.of("/dev/shm/not made/heap");
        String output = doctor(directory);

        assertThat(output)
                .contains(
                        "Medium     memory, on tmpfs",
                        "a power loss costs the whole heap",
                        "--pmem 'directory=" + directory + "'");
        assertThat(settingsIn(output).directory).isEqualTo(directory);
        assertThat(settingsIn(output).durability).isEqualTo(Durability.PROCESS);
        assertThat(settingsIn(output).saveOnDrain).isTrue();
        assertThat(settingsIn(output).diskCopy).isTrue();
        assertThat(output).contains("Set disk_copy: true", "That costs");
        assertThat(directory.getParent()).doesNotExist();
    }

    @Test
    void onADiskItTimesASyncAndLeavesNothingBehind(@TempDir(factory = Place.Disk.class) Path directory)
            throws IOException {
        String output = doctor(directory);

        assertThat(output).contains("Medium     file", "PMDK       loads").containsPattern("takes \\d+\\.\\d+ ms here");
        assertThat(settingsIn(output).durability).isEqualTo(Durability.POWER);
        assertThat(output).contains("put the heap on tmpfs with disk_copy: true");
        assertThat(settingsIn(output).sizeBytes)
                .isLessThan(Files.getFileStore(directory).getUsableSpace());
        assertThat(directory).isEmptyDirectory();
    }

    @Test
    void aTestKillsAWriterAndLeavesNothingBehind(@TempDir(factory = Place.Disk.class) Path directory)
            throws IOException {
        assertThat(doctor(directory.resolve("heap"), "--test"))
                .contains("Kill 3     recovered", "DAX        no: the medium is file", "The test has passed")
                .containsPattern("Write +\\d+\\.\\d us at the median");
        assertThat(directory).isEmptyDirectory();
    }

    @Test
    void aTestNoticesALostWrite() {
        try (Heap heap = Heap.open(
                new ArrayMedium(),
                new HeapOptions(TrialWriter.SIZE_BYTES)
                        .durability(Durability.PROCESS)
                        .withoutThreads())) {
            Forest forest = new Forest(heap);
            for (long write = 0; write < 3000; write++) {
                TrialWriter.treeOf(forest).put(TrialWriter.keyOf(write), TrialWriter.valueOf(write));
            }

            HeapTrial.requireWhole(forest, 2998);
            HeapTrial.requireWhole(forest, 2999);
            assertThatThrownBy(() -> HeapTrial.requireWhole(forest, 3000)).hasMessageContaining("write 3000 is lost");
        }
    }

    @Test
    void aFileIsNoPlaceForAHeap() {
        assertThatThrownBy(() -> doctor(Path.of("pom.xml/heap")))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining("is not a directory");
    }

    private static HeapSettings settingsIn(String output) {
        return new HeapSettings("pmem", YamlText.mapAt(YamlText.parse(output.split("\n\n")[2])));
    }

    private static String doctor(Path directory, String... options) throws IOException {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        PrintStream stream = new PrintStream(output, true, UTF_8);
        Program.run(
                new PmemTool(),
                new Console(stream, stream),
                Stream.concat(Stream.of("doctor", directory.toString()), Stream.of(options))
                        .toArray(String[]::new));
        return output.toString(UTF_8);
    }
}
