package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.local.LocalNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import javax.management.remote.JMXConnector;
import picocli.CommandLine.Option;

/** A picocli mixin with the options that name a running node on this machine: its {@code scripts/node} directory, or its JMX port. */
final class NodeAddress {
    private static final int DEFAULT_PORT = 7199;

    @Option(names = "--dir", paramLabel = "D", description = "The directory of a node that scripts/node started.")
    Optional<Path> root = Optional.empty();

    @Option(
            names = "--port",
            paramLabel = "JMX_PORT",
            description = "The JMX port of any other node (default " + DEFAULT_PORT + ").")
    Optional<Integer> port = Optional.empty();

    @Option(names = "--username", paramLabel = "NAME", description = "The JMX user, if the node asks for one.")
    Optional<String> user = Optional.empty();

    @Option(
            names = "--password-file",
            paramLabel = "FILE",
            description = "A file with a name and a password on each line, such as jmxremote.password.")
    Optional<Path> passwords = Optional.empty();

    boolean isGiven() {
        return Stream.of(root, port, user, passwords).anyMatch(Optional::isPresent);
    }

    RunningNode connect() throws IOException {
        String address = "127.0.0.1:" + (root.isPresent() ? portOf(root.get()) : givenPort());
        return new RunningNode(
                address,
                user.isPresent()
                        ? Map.of(JMXConnector.CREDENTIALS, new String[] {user.get(), passwordOf(user.get())})
                        : Map.of());
    }

    private static int portOf(Path directory) throws IOException {
        LocalNode node = new LocalNode(directory);
        if (!node.isRunning()) {
            throw new Refusal("no node is running in " + node.root() + ". Start it with scripts/node.");
        }
        return node.jmxPort();
    }

    private int givenPort() {
        int given = port.orElse(DEFAULT_PORT);
        if (given < 1 || given > 0xFFFF) {
            throw new Refusal("--port takes the node's JMX port, not '" + given + "'.");
        }
        return given;
    }

    private String passwordOf(String name) throws IOException {
        Path path = passwords.orElseThrow(() -> new Refusal("--username needs --password-file."));
        return Files.readAllLines(path).stream()
                .map(line -> line.strip().split("\\s+", 2))
                .filter(words -> words.length == 2 && words[0].equals(name))
                .map(words -> words[1])
                .findFirst()
                .orElseThrow(() -> new Refusal(path + " has no line for " + name + "."));
    }
}
