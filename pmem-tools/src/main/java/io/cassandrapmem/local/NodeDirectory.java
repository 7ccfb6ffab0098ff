package io.cassandrapmem.local;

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

    Path root() {
        return root;
    }

    Path pidFile() {
        return root.resolve("cassandra.pid");
    }

    Path conf() {
        return root.resolve("conf");
    }

    /** Every start rewrites this file from the node's options. */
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

    /** The lock file lies among the logs, because a refused start may leave no file anywhere else. */
    Path startLock() {
        return logs().resolve(".start.lock");
    }

    /** Returns the text that was appended to a log after the log was {@code startBytes} long. */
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
