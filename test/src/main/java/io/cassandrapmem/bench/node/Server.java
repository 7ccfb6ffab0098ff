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

/** A node of the benchmark. Closing it kills it. */
final class Server implements AutoCloseable {
    /** The fastest that Cassandra 5.0 offers. The engine's nodes get them too. */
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

    /** Takes options of {@code scripts/node start}, which the node remembers. */
    Server start(String... options) {
        List<String> arguments = new ArrayList<>(List.of("start", "--dir", directory.toString(), "--address", address));
        arguments.addAll(TUNING);
        arguments.addAll(List.of(options));
        scripts.run("node", arguments);
        return this;
    }

    /** That of the present process. */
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

    /** Leaves each stock table of a keyspace in one sorted run of SSTables, which is its best case for reads. */
    void compact(String keyspace) {
        nodetool("flush", keyspace);
        nodetool("compact", keyspace);
        // What was compacted is deleted in the background, and the log of its transaction last.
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

    /** The files in the folders of a keyspace's tables. Unlike a walk, this passes over those that vanish. */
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

    /** The time from SIGKILL to the answer to a query. */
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
