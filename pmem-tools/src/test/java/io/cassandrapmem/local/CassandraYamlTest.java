package io.cassandrapmem.local;

import static io.cassandrapmem.local.NodeOptionsTest.options;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.cassandra.config.Config;
import org.apache.cassandra.config.YamlConfigurationLoader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CassandraYamlTest {
    @TempDir
    Path root;

    private Config asCassandraReadsIt(String... words) throws IOException {
        String yaml = CassandraYaml.render(new NodeDirectory(root), options(words));
        Path file = Files.writeString(root.resolve("cassandra.yaml"), yaml);
        return new YamlConfigurationLoader().loadConfig(file.toUri().toURL());
    }

    @Test
    void settingsAreYamlAndOverrideTheDefaults() throws IOException {
        Config config = asCassandraReadsIt("--set", "num_tokens=16", "--set", "data_file_directories=[/a, /b c]");

        assertThat(config.num_tokens).isEqualTo(16);
        assertThat(config.data_file_directories).containsExactly("/a", "/b c");
    }

    @Test
    void engineParametersArriveAsTheyWereTyped() throws IOException {
        Config config = asCassandraReadsIt("--pmem", "size=010", "--pmem", "save_on_drain=no", "--pmem", "x=a: #b");

        assertThat(config.memtable.configurations.get("pmem").parameters)
                .containsEntry("size", "010")
                .containsEntry("save_on_drain", "no")
                .containsEntry("x", "a: #b");
    }

    @Test
    void aMemtableSettingAddsToTheStandardConfigurations() throws IOException {
        Config config = asCassandraReadsIt("--set", "memtable={configurations: {mine: {inherits: trie}}}");

        assertThat(config.memtable.configurations).containsOnlyKeys("default", "skiplist", "trie", "pmem", "mine");
    }

    @Test
    void aStockNodeHasNoPmemConfiguration() throws IOException {
        Config config = asCassandraReadsIt("--stock", "--pmem", "size=1g");

        assertThat(config.memtable.configurations).containsOnlyKeys("default", "skiplist", "trie");
    }
}
