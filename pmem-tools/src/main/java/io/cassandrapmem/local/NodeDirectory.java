package io.cassandrapmem.local;

import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The layout of a node's directory. */
final class NodeDirectory {
    private final Path root;

    NodeDirectory(Path root) {
        this.root = root.toAbsolutePath().normalize();
    }

    static NodeDirectory take(Arguments arguments) {
        return arguments
                .takePath("--dir")
                .map(NodeDirectory::new)
                .orElseThrow(() -> new Refusal("--dir D is required, where D is the node's directory. See --help."));
    }

    Path root() {
        return root;
    }

    Path pidFile() {
        return root.resolve("cassandra.pid");
    }

    Path conf() {
        return root.resolve("conf");
    }

    /** Made anew from the options at every start. */
    Path cassandraYaml() {
        return conf().resolve("cassandra.yaml");
    }

    Path rememberedOptions() {
        return conf().resolve("node-options.yaml");
    }

    Path data() {
        return root.resolve("data");
    }

    Path defaultHeap() {
        return root.resolve("pmem");
    }

    /** The directories that Cassandra and the engine make for themselves. */
    List<Path> storage() {
        return Stream.of("data", "pmem", "commitlog", "hints", "saved_caches", "cdc_raw")
                .map(root::resolve)
                .collect(Collectors.toList());
    }

    Path logs() {
        return root.resolve("logs");
    }

    Path systemLog() {
        return logs().resolve("system.log");
    }

    Path stdout() {
        return logs().resolve("stdout.log");
    }

    Path stderr() {
        return logs().resolve("stderr.log");
    }

    /** Among the logs, because a refused start leaves nothing anywhere else. */
    Path startLock() {
        return logs().resolve(".start.lock");
    }

    /** What a log has gained since it had some length. */
    static String readFrom(Path log, long startBytes) throws IOException {
        byte[] bytes = Files.exists(log) ? Files.readAllBytes(log) : new byte[0];
        // A log that has become shorter was rotated, and is all new.
        int start = startBytes <= bytes.length ? (int) startBytes : 0;
        return new String(bytes, start, bytes.length - start, StandardCharsets.UTF_8);
    }

    @Override
    public String toString() {
        return root.toString();
    }
}
