package io.cassandrapmem.local;

import io.cassandrapmem.cli.Refusal;
import java.io.File;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** One attempt to start a node. Either the node serves CQL afterwards, or its directory is restored. */
final class NodeStart {
    private static final Duration CQL_TIMEOUT = Duration.ofMinutes(10);

    private final NodeDirectory directory;
    private final NodeOptions options;
    private final Ports ports;
    private final List<String> jvmOptionsOfThisStart;

    NodeStart(NodeDirectory directory, NodeOptions options, String... jvmOptionsOfThisStart) {
        this.jvmOptionsOfThisStart = List.of(jvmOptionsOfThisStart);
        this.directory = directory;
        this.options = options;
        this.ports = new Ports(options);
    }

    NodeProcess run() throws IOException {
        requireStopped();
        requireWritable();
        ports.requireFree();
        Files.createDirectories(directory.logs());
        try (FileChannel lock =
                FileChannel.open(directory.startLock(), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
            if (lock.tryLock() == null) {
                throw new Refusal("another command is starting the node in " + directory + ". Wait for it.");
            }
            requireStopped();
            return launch();
        }
    }

    private void requireStopped() {
        Optional<NodeProcess> running = NodeProcess.find(directory);
        if (running.isPresent()) {
            throw new Refusal("the node in " + directory + " is already running (pid "
                    + running.get().pid() + "). Stop it first.");
        }
    }

    private void requireWritable() {
        Path existing = directory.root();
        while (!Files.exists(existing) && existing.getParent() != null) {
            existing = existing.getParent();
        }
        if (!Files.isDirectory(existing) || !Files.isWritable(existing)) {
            throw new Refusal("cannot keep a node in " + directory + ": " + existing + " is not "
                    + (Files.isDirectory(existing) ? "writable" : "a directory") + ". Give another --dir.");
        }
    }

    private NodeProcess launch() throws IOException {
        StartRollback rollback = new StartRollback(directory, options.heap(directory));
        long logStartBytes = directory.systemLog().toFile().length();
        Process process;
        try {
            process = spawn();
        } catch (IOException e) {
            rollback.run();
            throw e;
        }
        Files.writeString(directory.pidFile(), process.pid() + "\n");
        NodeProcess node = new NodeProcess(process.toHandle());
        if (!Polling.until(CQL_TIMEOUT, () -> !process.isAlive() || isReady(node, logStartBytes))) {
            throw new Refusal("the node in " + directory + " runs, but serves no CQL after " + CQL_TIMEOUT.toMinutes()
                    + " minutes. Look at " + directory.systemLog() + "; wait for it, or kill it.");
        }
        if (process.isAlive()) {
            new SharedClasses(directory, options, System::getProperty).archiveIfMissing();
            return node;
        }
        rollback.run();
        String cause = StartFailure.cause(
                process.exitValue(),
                NodeDirectory.readFrom(directory.stdout(), 0),
                NodeDirectory.readFrom(directory.stderr(), 0),
                NodeDirectory.readFrom(directory.systemLog(), logStartBytes));
        String heap = options.isStock() ? "" : "The heap is " + options.heap(directory) + ". ";
        throw new Refusal(
                "the node did not start: " + cause + "\n" + heap + "The logs are in " + directory.logs() + ".");
    }

    private boolean isReady(NodeProcess node, long logStartBytes) throws IOException {
        if (options.servesCql() && jvmOptionsOfThisStart.isEmpty()) {
            return node.listensOn(ports.cql());
        }
        return NodeDirectory.readFrom(directory.systemLog(), logStartBytes).contains("Startup complete");
    }

    /**
     * Launches the node's JVM. The options are stored first, because the node continues to start with those options if
     * this command is interrupted.
     */
    private Process spawn() throws IOException {
        Files.createDirectories(directory.conf());
        Files.writeString(directory.rememberedOptions(), RememberedOptions.render(directory, options));
        Files.writeString(directory.cassandraYaml(), CassandraYaml.render(directory, options));
        // In a session of its own, the node outlives the terminal and its Ctrl-C.
        List<String> command = new ArrayList<>(List.of("setsid"));
        command.addAll(JvmCommand.of(directory, options, System::getProperty));
        command.addAll(command.indexOf(JvmCommand.MAIN_CLASS), jvmOptionsOfThisStart);
        return new ProcessBuilder(command)
                .directory(directory.root().toFile())
                .redirectInput(new File("/dev/null"))
                .redirectOutput(directory.stdout().toFile())
                .redirectError(directory.stderr().toFile())
                .start();
    }
}
