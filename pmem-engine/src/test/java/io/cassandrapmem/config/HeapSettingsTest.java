package io.cassandrapmem.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Durability;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class HeapSettingsTest {
    @Test
    void theDefaultsAreTheSafeOnes() {
        HeapSettings settings = new HeapSettings("pmem", valid());

        assertThat(settings.directory).isEqualTo(Path.of("/mnt/pmem0"));
        assertThat(settings.sizeBytes).isEqualTo(1L << 30);
        assertThat(settings.durability).isEqualTo(Durability.POWER);
        assertThat(settings.whenFull).isEqualTo(HeapSettings.WhenFull.SPILL);
        assertThat(settings.saveOnDrain).isFalse();
        assertThat(settings.diskCopy).isFalse();
    }

    @Test
    void takesAnyCaseAndWhateverTypeYamlMade() {
        HeapSettings settings = new HeapSettings(
                "pmem",
                Map.of(
                        "Directory",
                        " ~/a/../heap/ ",
                        "size",
                        1L << 32,
                        "durability",
                        "Process",
                        "when-full",
                        "REJECT",
                        "save_on_drain",
                        true));

        assertThat(settings.directory).isEqualTo(Path.of(System.getProperty("user.home"), "heap"));
        assertThat(settings.sizeBytes).isEqualTo(1L << 32);
        assertThat(settings.durability).isEqualTo(Durability.PROCESS);
        assertThat(settings.whenFull).isEqualTo(HeapSettings.WhenFull.REJECT);
        assertThat(settings.saveOnDrain).isTrue();
    }

    @Test
    void takesQuotesAndEachOfYamlsWordsForYesAndNo() {
        Map<String, String> parameters =
                Map.of("directory", "'/mnt/my heap/'", "size", "\"1 gb\"\r", "commitLog", "Yes", "short_path", "OFF");
        HeapSettings settings = new HeapSettings("pmem", parameters);

        assertThat(settings.directory).isEqualTo(Path.of("/mnt/my heap"));
        assertThat(settings.sizeBytes).isEqualTo(1L << 30);
        assertThat(settings.shortPath).isFalse();
        assertThat(settings.commitLog).isTrue();
        assertThat(HeapSettings.asksForCommitLog(parameters)).isTrue();
    }

    @Test
    void aDiskCopyImpliesTheCommitLogAndProcessDurability() {
        Map<String, Object> parameters = valid();
        parameters.put("Disk-Copy", "Yes");
        HeapSettings settings = new HeapSettings("pmem", parameters);

        assertThat(settings.diskCopy && settings.commitLog).isTrue();
        assertThat(settings.durability).isEqualTo(Durability.PROCESS);
        assertThat(settings.destageAfter).isEqualTo(Duration.ofMinutes(5));
        assertThat(HeapSettings.asksForDiskCopy(parameters) && HeapSettings.asksForCommitLog(parameters))
                .isTrue();
        parameters.put("commit_log", false);
        assertThatThrownBy(() -> new HeapSettings("pmem", parameters))
                .hasMessageContaining("disk_copy needs the commit log");
    }

    @ParameterizedTest
    @ValueSource(strings = {"90s", "90 S", "'90 seconds'", "1.5m", "1.5\u00a0Min", "90000ms", "0.025h"})
    void takesATimeInAnyUsualSpelling(String text) {
        Map<String, Object> parameters = valid();
        parameters.put("destage_after", text);

        assertThat(new HeapSettings("pmem", parameters).destageAfter).isEqualTo(Duration.ofSeconds(90));
    }

    static Stream<Arguments> badInput() {
        return Stream.of(
                Arguments.of(
                        "sise",
                        "1g",
                        "unknown parameter 'sise'. Did you mean size? The parameters are directory, size, durability, when_full, when_lost, save_on_drain, commit_log, short_path, compression, disk_copy, destage_after."),
                Arguments.of("SIZE", "2g", "the parameter size is given twice. Keep one."),
                Arguments.of("size", null, "the parameter size is required. Add it, as in `size: 64GiB`."),
                Arguments.of(
                        "size",
                        "lots",
                        "size 'lots' is not a size. Write a number and a unit, as in 64GiB, 64 GB or 64g."),
                Arguments.of("size", 64, "size '64' is out of range. Give from 32 MiB to 8 TiB, with its unit."),
                Arguments.of("size", "9t", "size '9t' is out of range. Give from 32 MiB to 8 TiB, with its unit."),
                Arguments.of(
                        "directory",
                        " ",
                        "the parameter directory is required. Add it, as in `directory: /mnt/pmem0/cassandra`."),
                Arguments.of(
                        "directory",
                        "heap",
                        "directory 'heap' is relative, and would move with the node's working directory. Give its full path."),
                Arguments.of("directory", "/a\0b", "directory '/a\0b' is not a path: Nul character not allowed."),
                Arguments.of("durability", "fsync", "durability 'fsync' is not known. Write power or process."),
                Arguments.of("disk_copy", "y", "disk_copy 'y' is not known. Write false or true."),
                Arguments.of(
                        "destage_after",
                        300,
                        "destage_after '300' is not a time from 1s to 24h. Write a number and a unit, as in 90s, 5m or 1h."),
                Arguments.of(
                        "destage_after",
                        "5ms",
                        "destage_after '5ms' is not a time from 1s to 24h. Write a number and a unit, as in 90s, 5m or 1h."),
                Arguments.of("when_full", "", "when_full '' is not known. Write spill or reject."),
                Arguments.of("save_on_drain", "maybe", "save_on_drain 'maybe' is not known. Write false or true."));
    }

    @ParameterizedTest(name = "{index}: {0}")
    @MethodSource("badInput")
    void eachBadInputGetsItsCauseAndItsRemedy(String key, Object value, String message) {
        Map<String, Object> parameters = valid();
        parameters.put(key, value);

        assertThatThrownBy(() -> new HeapSettings("fast", parameters))
                .isInstanceOf(ConfigurationException.class)
                .hasMessage("Memtable configuration 'fast': " + message);
    }

    @Test
    void withNoParametersItAsksForTheDirectory() {
        assertThatThrownBy(() -> new HeapSettings("pmem", null)).hasMessageContaining("directory is required");
    }

    private static Map<String, Object> valid() {
        return new HashMap<>(Map.of("directory", "/mnt/pmem0", "size", "1GiB"));
    }
}
