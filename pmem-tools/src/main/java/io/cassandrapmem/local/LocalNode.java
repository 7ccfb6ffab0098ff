package io.cassandrapmem.local;

import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.config.HeapSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Tells other tools the ports and directories of a node that {@code scripts/node} has made. */
public final class LocalNode {
    private final NodeDirectory directory;
    private final Map<?, ?> configuration;

    /** Refuses a directory in which no node has ever started. */
    public LocalNode(Path root) throws IOException {
        directory = new NodeDirectory(root);
        if (!Files.exists(directory.rememberedOptions())) {
            throw new Refusal("there is no node in " + directory + ". Give the --dir that scripts/node was given.");
        }
        // The configuration is rendered anew, because the file has stale paths if the directory has moved.
        configuration =
                YamlText.mapAt(YamlText.parse(CassandraYaml.render(directory, RememberedOptions.load(directory))));
    }

    public Path root() {
        return directory.root();
    }

    public boolean isRunning() {
        return NodeProcess.find(directory).isPresent();
    }

    public int jmxPort() throws IOException {
        return new Ports(RememberedOptions.load(directory)).jmx();
    }

    public List<Path> dataDirectories() {
        Object given = configuration.get("data_file_directories");
        List<?> paths = given instanceof List ? (List<?>) given : List.of(directory.data());
        return Stream.concat(Stream.ofNullable(configuration.get("local_system_data_file_directory")), paths.stream())
                .map(path -> root().resolve(path.toString()))
                .collect(Collectors.toList());
    }

    /** Where the heap of a memtable configuration lies. */
    public Path heap(String name) {
        Object value =
                YamlText.at(configuration, "memtable", "configurations", name, "parameters", HeapSettings.DIRECTORY);
        if (value == null) {
            throw new Refusal("the node in " + directory + " has no pmem memtable configuration '" + name + "'.");
        }
        return Path.of(value.toString());
    }
}
