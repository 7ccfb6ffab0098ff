package io.cassandrapmem.tool;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.llpl.Place;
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
    void aFileIsNoPlaceForAHeap() {
        assertThatThrownBy(() -> doctor(Path.of("pom.xml/heap")))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining("is not a directory");
    }

    private static HeapSettings settingsIn(String output) {
        return new HeapSettings("pmem", YamlText.mapAt(YamlText.parse(output.split("\n\n")[2])));
    }

    private static String doctor(Path directory) throws IOException {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        PrintStream stream = new PrintStream(output, true, UTF_8);
        Program.run(new PmemTool(), new Console(stream, stream), "doctor", directory.toString());
        return output.toString(UTF_8);
    }
}
