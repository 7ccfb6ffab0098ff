package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.TlsOptions;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.local.LocalNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** A picocli mixin with the options that name a running node on this machine: its {@code scripts/node} directory, or its JMX port. */
final class NodeAddress {
    private static final int DEFAULT_PORT = 7199;

    @Option(names = "--dir", paramLabel = "D", description = "The directory of a node that scripts/node started.")
    Optional<Path> root = Optional.empty();

    @Option(
            names = {"-p", "--port"},
            paramLabel = "JMX_PORT",
            description = "The JMX port of any other node (default " + DEFAULT_PORT + ").")
    Optional<Integer> port = Optional.empty();

    @Option(
            names = {"-u", "--username"},
            paramLabel = "NAME",
            description = "The JMX user, if the node asks for one.")
    Optional<String> user = Optional.empty();

    @Option(
            names = {"-pw", "--password"},
            paramLabel = "PASSWORD",
            description = "The user's password. With neither this nor a file, a terminal is asked.")
    Optional<String> password = Optional.empty();

    @Option(
            names = {"-pwf", "--password-file"},
            paramLabel = "FILE",
            description = "A file with a name and a password on each line, such as jmxremote.password.")
    Optional<Path> passwords = Optional.empty();

    @Mixin
    TlsOptions tls;

    boolean isGiven() {
        return Stream.of(root, port, user, password, passwords).anyMatch(Optional::isPresent) || tls.isGiven();
    }

    RunningNode connect() throws IOException {
        if (user.isEmpty() && (password.isPresent() || passwords.isPresent())) {
            throw new Refusal("a password needs its user, so give -u USER too.");
        }
        String address = "127.0.0.1:" + (root.isPresent() ? portOf(root.get()) : givenPort());
        return new RunningNode(address, user, user.isPresent() ? passwordOf(user.get()) : "", tls.apply());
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
        if (passwords.isEmpty()) {
            return password.or(() -> Optional.ofNullable(System.console())
                            .map(terminal -> terminal.readPassword("Password: "))
                            .map(String::new))
                    .orElseThrow(() -> new Refusal("--username needs --password-file or --password."));
        }
        Path path = passwords.get();
        if (!Files.exists(path)) {
            throw new Refusal("there is no password file " + path + ".");
        }
        return Files.readAllLines(path).stream()
                .map(line -> UserInput.value(line).split("\\s+", 2))
                .filter(words -> words.length == 2 && words[0].equals(name))
                .map(words -> words[1])
                .findFirst()
                .orElseThrow(() -> new Refusal(path + " has no line for " + name + "."));
    }
}
