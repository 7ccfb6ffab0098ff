package io.cassandrapmem.local;

import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The process of a running node: a CassandraDaemon whose working directory is the node's directory. The pid file is never
 * used to find the process, because its pid may have been reused, or may be the original's in a copied directory.
 */
final class NodeProcess {
    private static final Duration EXIT_TIMEOUT = Duration.ofMinutes(10);
    /** Bounds the wait for a zombie to be reaped. In many containers, the init process never reaps orphans. */
    private static final Duration REAP_TIMEOUT = Duration.ofSeconds(2);

    // Columns and values of /proc/net/tcp.
    private static final int LOCAL_ADDRESS = 1;
    private static final int STATE = 3;
    private static final int INODE = 9;
    private static final String LISTENING = "0A";

    private final ProcessHandle handle;
    private final Path proc;

    NodeProcess(ProcessHandle handle) {
        this.handle = handle;
        this.proc = Path.of("/proc", Long.toString(handle.pid()));
    }

    static Optional<NodeProcess> find(NodeDirectory directory) {
        return ProcessHandle.allProcesses()
                .map(NodeProcess::new)
                .filter(process -> process.serves(directory))
                .findFirst();
    }

    long pid() {
        return handle.pid();
    }

    /** Sends SIGTERM, and waits for the exit. Cassandra drains in its shutdown hook. */
    void stop() throws IOException {
        handle.destroy();
        awaitExit("It may still be draining: look at its log, or use kill.");
    }

    void kill() throws IOException {
        handle.destroyForcibly();
        awaitExit("It is stuck in the kernel: look at dmesg.");
    }

    /** Whether this process listens on a port. An attempt to connect could mistake another server for the node. */
    boolean listensOn(int port) {
        try {
            Set<String> sockets = listeningSockets(port);
            return !sockets.isEmpty() && holdsAnyOf(sockets);
        } catch (IOException | DirectoryIteratorException exited) {
            return false;
        }
    }

    private Set<String> listeningSockets(int port) throws IOException {
        String portSuffix = String.format(":%04X", port);
        Set<String> sockets = new HashSet<>();
        for (Path table : List.of(proc.resolve("net/tcp"), proc.resolve("net/tcp6"))) {
            for (String line : Files.exists(table) ? Files.readAllLines(table) : List.<String>of()) {
                String[] columns = line.trim().split(" +", -1);
                if (columns[LOCAL_ADDRESS].endsWith(portSuffix) && columns[STATE].equals(LISTENING)) {
                    sockets.add("socket:[" + columns[INODE] + "]");
                }
            }
        }
        return sockets;
    }

    private boolean holdsAnyOf(Set<String> sockets) throws IOException {
        try (DirectoryStream<Path> descriptors = Files.newDirectoryStream(proc.resolve("fd"))) {
            for (Path descriptor : descriptors) {
                if (sockets.contains(targetOf(descriptor))) {
                    return true;
                }
            }
            return false;
        }
    }

    private static String targetOf(Path descriptor) throws IOException {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (NoSuchFileException closedMeanwhile) {
            return "";
        }
    }

    private boolean serves(NodeDirectory directory) {
        try {
            return Files.isSameFile(proc.resolve("cwd"), directory.root())
                    && Files.readString(proc.resolve("cmdline"), StandardCharsets.ISO_8859_1)
                            .endsWith("\0" + JvmCommand.MAIN_CLASS + "\0");
        } catch (IOException exitedOrAnotherUsers) {
            return false;
        }
    }

    private void awaitExit(String advice) throws IOException {
        if (!Polling.until(EXIT_TIMEOUT, this::hasExited)) {
            throw new Refusal("the node (pid " + pid() + ") still runs after " + EXIT_TIMEOUT.toMinutes() + " minutes. "
                    + advice);
        }
        Polling.until(REAP_TIMEOUT, () -> !handle.isAlive());
    }

    /** Java counts a zombie as alive. A zombie whose last thread has ended holds no file, lock or port, so it counts as exited. */
    private boolean hasExited() {
        try {
            String status = Files.readString(proc.resolve("status"), StandardCharsets.ISO_8859_1);
            return !handle.isAlive() || (status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"));
        } catch (IOException reaped) {
            return !handle.isAlive();
        }
    }
}
