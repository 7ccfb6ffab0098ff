package io.cassandrapmem.local;

import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.config.HeapSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Gives other tools the ports, the directories and the start of a node that {@code scripts/node} has made. */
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

    /** Starts the node with a JVM option that is not remembered. Does not wait for the node to serve CQL. */
    public void startWith(String jvmOption) throws IOException {
        new NodeStart(directory, RememberedOptions.load(directory), jvmOption).run();
    }

    /** Makes later starts use this size. Returns false for a heap whose parameters do not come from {@code --pmem}. */
    public boolean rememberSize(String heap, String size) throws IOException {
        if (!heap.equals("pmem")) {
            return false;
        }
        NodeOptions options = RememberedOptions.load(directory);
        options.update(Program.populate(new StartOptions(), "--pmem", HeapSettings.SIZE + "=" + size));
        Path file = directory.rememberedOptions();
        Path next = Files.writeString(
                file.resolveSibling(file.getFileName() + ".next"), RememberedOptions.render(directory, options));
        Files.move(next, file, StandardCopyOption.ATOMIC_MOVE);
        return true;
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
