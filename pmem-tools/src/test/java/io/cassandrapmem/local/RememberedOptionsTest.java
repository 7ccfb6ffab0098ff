package io.cassandrapmem.local;

import static io.cassandrapmem.local.NodeOptionsTest.options;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RememberedOptionsTest {
    private NodeDirectory directory;

    @BeforeEach
    void makeDirectory(@TempDir Path root) throws IOException {
        directory = new NodeDirectory(root.resolve("a $node"));
        Files.createDirectories(directory.conf());
    }

    private NodeOptions reload(NodeDirectory savedIn, NodeOptions options) throws IOException {
        Files.writeString(directory.rememberedOptions(), RememberedOptions.render(savedIn, options));
        return RememberedOptions.load(directory);
    }

    @Test
    void everyOptionIsRemembered() throws IOException {
        NodeOptions options = options(
                "--address=127.0.0.3", "--seed=127.0.0.2", "--stock", "--pmem=a=1 b", "--set=c=[d]", "--jvm=-De");

        NodeOptions loaded = reload(directory, options);

        assertThat(loaded).usingRecursiveComparison().isEqualTo(options);
    }

    @Test
    void pathsIntoTheDirectoryFollowItAndOthersStay() throws IOException {
        NodeOptions options = options(
                "--pmem=directory=/srv/n/heap", "--set=data_file_directories=[/srv/n, /srv/n2/d, /mnt/srv/n/d]");

        NodeOptions loaded = reload(new NodeDirectory(Path.of("/srv/n")), options);

        assertThat(loaded.heap(directory)).isEqualTo(directory.root().resolve("heap"));
        assertThat(loaded.settings())
                .containsEntry("data_file_directories", "[" + directory + ", /srv/n2/d, /mnt/srv/n/d]");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "{", "directory: /srv/n", "{directory: /srv/n, options: [--what]}"})
    void aDamagedFileIsRefusedByName(String text) throws IOException {
        Files.writeString(directory.rememberedOptions(), text);

        assertThatThrownBy(() -> RememberedOptions.load(directory))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining(directory.rememberedOptions() + " is damaged");
    }
}
