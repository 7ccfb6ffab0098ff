package io.cassandrapmem.local;

import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.HelpOption;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.node.lifecycle.StoppedNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The program behind {@code scripts/node}. */
@Command(
        name = "scripts/node",
        description = "Runs a local Cassandra node whose files all lie under one directory.",
        footer = "%n\"scripts/node start --help\" lists the options of a node.",
        subcommands = {NodeCommand.Start.class, NodeCommand.Stop.class, NodeCommand.Kill.class, NodeCommand.Status.class
        })
public final class NodeCommand {
    @Mixin
    HelpOption help;

    public static void main(String[] args) {
        Program.runAndExit(new NodeCommand(), args);
    }

    /** A subcommand, which acts on the node in one directory. */
    abstract static class NodeAction implements Action {
        @Option(names = "--dir", paramLabel = "D", required = true, description = "The node's directory.")
        Path root;

        @Override
        public void run(Console console) throws IOException {
            run(new NodeDirectory(root), console);
        }

        abstract void run(NodeDirectory directory, Console console) throws IOException;
    }

    @Command(
            name = "start",
            sortOptions = false,
            description = {
                "Starts the node, and returns once CQL answers. A refused start prints the cause and changes nothing.",
                "The node remembers its options. An option that is given again replaces its old value."
            })
    static final class Start extends NodeAction {
        @Mixin
        StartOptions given;

        @Override
        void run(NodeDirectory directory, Console console) throws IOException {
            NodeOptions options = RememberedOptions.load(directory);
            options.update(given);
            NodeProcess node = new NodeStart(directory, options).run();
            console.print("Started " + describe(directory, node, options));
            if (options.hasJmxOverTls()) {
                console.note("warning: with TLS, Cassandra opens its JMX port on every interface.");
            }
            if (options.isStock() && Files.exists(options.heap(directory))) {
                console.note("warning: plain Cassandra does not see the rows in " + options.heap(directory)
                        + ". If a table is still on pmem, stop the node and start it with --no-stock.");
            }
        }
    }

    @Command(
            name = "stop",
            description = "Drains the node, and returns once it has exited. Fails if save_on_drain has failed.")
    static final class Stop extends NodeAction {
        @Override
        void run(NodeDirectory directory, Console console) throws IOException {
            end(directory, /* kill= */ false, console);
        }
    }

    @Command(name = "kill", description = "Sends SIGKILL, and returns once the node has exited.")
    static final class Kill extends NodeAction {
        @Override
        void run(NodeDirectory directory, Console console) throws IOException {
            end(directory, /* kill= */ true, console);
        }
    }

    @Command(name = "status", description = "Says whether the node runs. Exits with 3 if it does not.")
    static final class Status extends NodeAction {
        /** The exit status that init scripts give for a service that is not running. */
        private static final int NOT_RUNNING = 3;

        private boolean running;

        @Override
        void run(NodeDirectory directory, Console console) throws IOException {
            Optional<NodeProcess> node = NodeProcess.find(directory);
            running = node.isPresent();
            console.print(
                    running
                            ? "Running: " + describe(directory, node.orElseThrow(), RememberedOptions.load(directory))
                            : "No node is running in " + directory + ".");
        }

        @Override
        public int exitStatus() {
            return running ? 0 : NOT_RUNNING;
        }
    }

    /** Stops or kills the node. Succeeds if no node is running, so that a clean-up script need not check first. */
    private static void end(NodeDirectory directory, boolean kill, Console console) throws IOException {
        if (!Files.isDirectory(directory.root())) {
            throw new Refusal("there is no directory " + directory + ". Give the --dir that start was given.");
        }
        Optional<NodeProcess> node = NodeProcess.find(directory);
        long logBytes = directory.systemLog().toFile().length();
        if (node.isEmpty()) {
            console.print("No node is running in " + directory + ".");
        } else if (kill) {
            node.get().kill();
            console.print("Killed the node in " + directory + ".");
        } else {
            node.get().stop();
            console.print("Stopped the node in " + directory + ".");
        }
        Files.deleteIfExists(directory.pidFile());
        if (NodeDirectory.readFrom(directory.systemLog(), logBytes).contains(StoppedNode.NOT_SAVED)) {
            throw new Refusal("its heap " + StoppedNode.NOT_SAVED + " " + directory.systemLog()
                    + " says why. Remove the cause, then start the node and stop it again.");
        }
    }

    private static String describe(NodeDirectory directory, NodeProcess node, NodeOptions options) {
        return "the node in " + directory + " (pid " + node.pid() + "): " + new Ports(options) + ", "
                + (options.isStock() ? "plain Cassandra" : "heap in " + options.heap(directory)) + ".";
    }
}
