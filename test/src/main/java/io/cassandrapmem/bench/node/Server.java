package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Connection;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A node of the benchmark. {@link #close} kills the node. Not thread-safe: the main thread uses it, and a shutdown
 * hook, which reads only final fields, kills the node if the JVM exits first.
 */
final class Server implements AutoCloseable {
    /** The fastest settings that Cassandra 5.0 offers. Stock nodes and the engine's nodes both use them. */
    private static final List<String> TUNING = List.of(
            "--set",
            "storage_compatibility_mode=NONE",
            "--set",
            "sstable={selected_format: bti}",
            "--set",
            "memtable_allocation_type=offheap_objects",
            "--set",
            "dynamic_snitch=false",
            "--set",
            "compaction_throughput=0MiB/s",
            "--set",
            "auto_snapshot=false",
            "--jvm",
            "-Dio.netty.leakDetection.level=disabled",
            "--jvm",
            "-Xmx4g");

    final Path directory;
    final String address;
    private final Scripts scripts;
    private final Thread cleanUp = new Thread(this::kill);
    private @Nullable Connection connection;

    Server(Scripts scripts, Path directory, String address) {
        this.scripts = scripts;
        this.directory = directory;
        this.address = address;
        Runtime.getRuntime().addShutdownHook(cleanUp);
    }

    /** Starts the node with options of {@code scripts/node start}. The node remembers the options for later starts. */
    Server start(String... options) {
        List<String> arguments = new ArrayList<>(List.of("start", "--dir", directory.toString(), "--address", address));
        arguments.addAll(TUNING);
        arguments.addAll(List.of(options));
        scripts.run("node", arguments);
        return this;
    }

    /** Returns the connection to the node's current process, and connects first if necessary. */
    Connection connection() throws IOException {
        if (connection == null) {
            connection = new Connection(address);
        }
        return connection;
    }

    void nodetool(String... command) {
        scripts.run(
                "nodetool",
                Stream.concat(Stream.of("--dir", directory.toString()), Stream.of(command))
                        .toList());
    }

    /**
     * Compacts each stock table of a keyspace into one sorted run of SSTables, which is stock's best case for reads.
     */
    void compact(String keyspace) {
        nodetool("flush", keyspace);
        nodetool("compact", keyspace);
        // Cassandra deletes the compacted SSTables in the background, and deletes the transaction log last.
        long deadlineNanos = System.nanoTime() + TimeUnit.MINUTES.toNanos(10);
        while (files(keyspace).stream()
                .anyMatch(file -> file.getFileName().toString().contains("_txn_"))) {
            if (System.nanoTime() - deadlineNanos > 0) {
                throw new IllegalStateException("The compaction of " + keyspace + " does not end.");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
        }
    }

    Duration cpuTime() throws IOException {
        long pid = Long.parseLong(
                Files.readString(directory.resolve("cassandra.pid")).strip());
        return ProcessHandle.of(pid)
                .flatMap(process -> process.info().totalCpuDuration())
                .orElseThrow();
    }

    /** Lists the files of a keyspace's tables. Unlike {@code Files.walk}, it skips files that are deleted meanwhile. */
    List<Path> files(String keyspace) {
        return childrenOf(directory.resolve("data").resolve(keyspace).toFile())
                .flatMap(Server::childrenOf)
                .filter(File::isFile)
                .map(File::toPath)
                .toList();
    }

    private static Stream<File> childrenOf(File folder) {
        return Stream.ofNullable(folder.listFiles()).flatMap(Stream::of);
    }

    void stop() throws IOException {
        disconnect();
        scripts.run("node", List.of("stop", "--dir", directory.toString()));
    }

    /** Kills and restarts the node, and returns the time from SIGKILL until the query is answered. */
    Duration crashAndRead(String query) throws IOException {
        disconnect();
        long startNanos = System.nanoTime();
        kill();
        start().connection().run(query);
        return Duration.ofNanos(System.nanoTime() - startNanos);
    }

    @Override
    public void close() throws IOException {
        Runtime.getRuntime().removeShutdownHook(cleanUp);
        kill();
        disconnect();
    }

    private void kill() {
        if (Files.exists(directory)) {
            scripts.run("node", List.of("kill", "--dir", directory.toString()));
        }
    }

    private void disconnect() throws IOException {
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }
}
