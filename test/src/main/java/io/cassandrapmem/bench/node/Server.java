package io.cassandrapmem.bench.node;

import com.sun.management.ThreadMXBean;
import io.cassandrapmem.bench.client.Client;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import javax.management.MBeanServerConnection;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import org.jspecify.annotations.Nullable;

/**
 * A node of the benchmark. {@link #close} kills the node. Not thread-safe: the main thread uses it, and a shutdown
 * hook, which reads only final fields, kills the node if the JVM exits first.
 */
final class Server implements AutoCloseable {
    /** The fastest settings that Cassandra 5.0 offers. Stock nodes and the engine's nodes both use them. */
    private static final List<String> SETTINGS = List.of(
            "storage_compatibility_mode=NONE",
            "sstable={selected_format: bti}",
            "disk_access_mode=mmap",
            "memtable_allocation_type=offheap_objects",
            "compaction_throughput=0MiB/s",
            "auto_snapshot=false");

    private static final List<String> JVM_OPTIONS = List.of(
            "-Xms4g",
            "-Xmx4g",
            "-XX:+UseTransparentHugePages",
            "-Dio.netty.leakDetection.level=disabled",
            // The collector's options in Cassandra's own jvm17-server.options.
            "-XX:MaxGCPauseMillis=300",
            "-XX:MaxTenuringThreshold=1",
            "-XX:G1HeapRegionSize=16m",
            "-XX:+UnlockExperimentalVMOptions",
            "-XX:G1NewSizePercent=50",
            // These are for measuring, and cost no time. The last makes a profile exact for inlined code.
            "-XX:-UseDynamicNumberOfCompilerThreads",
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:+DebugNonSafepoints");

    /** Node {@code 127.0.0.N} serves JMX on 127.0.0.1, at this port plus N. */
    private static final int JMX_BASE_PORT = 7198;

    final Path directory;
    final String address;
    private final Scripts scripts;
    private final Thread cleanUp = new Thread(this::kill);
    private final int host;
    private @Nullable Client client;
    private @Nullable JMXConnector jmx;

    /** @param host the last byte of the node's loopback address */
    Server(Scripts scripts, Path directory, int host) {
        this.scripts = scripts;
        this.directory = directory;
        this.host = host;
        this.address = "127.0.0." + host;
        Runtime.getRuntime().addShutdownHook(cleanUp);
    }

    /** Starts the node with options of {@code scripts/node start}. The node remembers the options for later starts. */
    Server start(String... options) {
        List<String> arguments = new ArrayList<>(List.of("start", "--dir", directory.toString(), "--address", address));
        SETTINGS.forEach(setting -> arguments.addAll(List.of("--set", setting)));
        JVM_OPTIONS.forEach(option -> arguments.addAll(List.of("--jvm", option)));
        arguments.addAll(List.of(options));
        scripts.run("node", arguments);
        return this;
    }

    /** Returns a client of the node's current process alone, and connects first if necessary. */
    Client client() throws IOException {
        if (client == null) {
            client = new Client(List.of(address));
        }
        return client;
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
        await(
                "The compaction of " + keyspace,
                () -> files(keyspace).stream()
                        .noneMatch(file -> file.getFileName().toString().contains("_txn_")));
    }

    private static void await(String activity, BooleanSupplier hasEnded) {
        long deadlineNanos = System.nanoTime() + TimeUnit.MINUTES.toNanos(10);
        while (!hasEnded.getAsBoolean()) {
            if (System.nanoTime() - deadlineNanos > 0) {
                throw new IllegalStateException(activity + " does not end.");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
        }
    }

    long heapFigure(String column) throws IOException {
        return client().figure("SELECT " + column + " FROM system_pmem.heaps");
    }

    long pid() throws IOException {
        return Long.parseLong(
                Files.readString(directory.resolve("cassandra.pid")).strip());
    }

    long cpuNanos() throws IOException {
        return ProcessHandle.of(pid())
                .flatMap(process -> process.info().totalCpuDuration())
                .orElseThrow()
                .toNanos();
    }

    /** Returns the CPU time of the JIT compilers' threads, which the node keeps for as long as it runs. */
    long compilerNanos() throws IOException {
        long nanos = 0;
        for (File thread : childrenOf(threadsFolder()).toList()) {
            try {
                if (Files.readString(thread.toPath().resolve("comm")).matches("(?s)C[12] Compiler.*")) {
                    nanos += Long.parseLong(Files.readString(thread.toPath().resolve("schedstat"))
                            .split(" ", 2)[0]);
                }
            } catch (IOException e) {
                if (thread.exists()) {
                    throw e;
                }
            }
        }
        return nanos;
    }

    /** Returns the bytes that the node's live threads have allocated on the Java heap. */
    long allocatedBytes() throws IOException {
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(beans(), ThreadMXBean.class);
        return LongStream.of(threads.getThreadAllocatedBytes(threads.getAllThreadIds()))
                .sum();
    }

    @SuppressWarnings("BanJNDI") // The address is that of the benchmark's own node, on loopback.
    private MBeanServerConnection beans() throws IOException {
        if (jmx == null) {
            jmx = JMXConnectorFactory.connect(
                    new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + (JMX_BASE_PORT + host) + "/jmxrmi"));
        }
        return jmx.getMBeanServerConnection();
    }

    /** Lists the files of a keyspace's tables. Unlike {@code Files.walk}, it skips files that are deleted meanwhile. */
    List<Path> files(String keyspace) {
        return childrenOf(directory.resolve("data").resolve(keyspace).toFile())
                .flatMap(Server::childrenOf)
                .filter(File::isFile)
                .map(File::toPath)
                .toList();
    }

    long fileBytes(String keyspace) {
        return files(keyspace).stream()
                .mapToLong(file -> file.toFile().length())
                .sum();
    }

    private File threadsFolder() throws IOException {
        return new File("/proc/" + pid() + "/task");
    }

    private static Stream<File> childrenOf(File folder) {
        return Stream.ofNullable(folder.listFiles()).flatMap(Stream::of);
    }

    /**
     * Kills the node, restarts it with the same options, and returns the time until the query is answered. The time
     * includes the kernel's work to unmap the node's memory. {@code scripts/node kill} would add up to two seconds of
     * waiting for the init process to reap the node, so this method sends the signal itself.
     */
    Duration crashAndRead(String query) throws IOException {
        disconnect();
        ProcessHandle process = ProcessHandle.of(pid()).orElseThrow();
        File threads = threadsFolder();
        long startNanos = System.nanoTime();
        process.destroyForcibly();
        await("The killed node", () -> childrenOf(threads).count() <= 1);
        scripts.run("node", List.of("start", "--dir", directory.toString()));
        client().run(query);
        return Duration.ofNanos(System.nanoTime() - startNanos);
    }

    @Override
    public void close() throws IOException {
        Runtime.getRuntime().removeShutdownHook(cleanUp);
        try {
            disconnect();
        } finally {
            kill();
        }
    }

    private void kill() {
        if (Files.exists(directory)) {
            scripts.run("node", List.of("kill", "--dir", directory.toString()));
        }
    }

    private void disconnect() throws IOException {
        try (Client closedClient = client;
                JMXConnector closedJmx = jmx) {
            client = null;
            jmx = null;
        }
    }
}
