package io.cassandrapmem.local;

import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Command;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.node.lifecycle.StoppedNode;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** The program behind {@code scripts/node}, which also holds its usage text. */
public final class NodeCommand {
    /** The status that init scripts give for a service that is not running. */
    private static final int NOT_RUNNING = 3;

    private static final List<String> ACTIONS = List.of("start", "stop", "kill", "status");

    private NodeCommand() {}

    public static void main(String[] args) {
        System.exit(Command.exitStatusOf(() -> run(args)));
    }

    private static int run(String[] args) throws IOException {
        String action = args.length == 0 ? "" : args[0];
        if (!ACTIONS.contains(action)) {
            throw new Refusal("the first argument must be start, stop, kill or status."
                    + UserInput.suggestion(action, ACTIONS) + " See --help.");
        }
        Arguments arguments = new Arguments(Arrays.copyOfRange(args, 1, args.length));
        NodeDirectory directory = NodeDirectory.take(arguments);
        if (action.equals("start")) {
            return start(directory, arguments);
        }
        arguments.requireNoneLeft();
        return action.equals("status") ? status(directory) : end(directory, action.equals("kill"));
    }

    private static int start(NodeDirectory directory, Arguments arguments) throws IOException {
        NodeOptions options = RememberedOptions.load(directory);
        options.update(arguments);
        NodeProcess node = new NodeStart(directory, options).run();
        System.out.println("Started " + describe(directory, node, options));
        if (options.isStock() && Files.exists(options.heap(directory))) {
            System.err.println("warning: plain Cassandra does not see the rows in " + options.heap(directory)
                    + ". If a table is still on pmem, stop the node and start it with --no-stock.");
        }
        return 0;
    }

    private static int status(NodeDirectory directory) throws IOException {
        Optional<NodeProcess> node = NodeProcess.find(directory);
        if (node.isEmpty()) {
            System.out.println("No node is running in " + directory + ".");
            return NOT_RUNNING;
        }
        System.out.println("Running: " + describe(directory, node.get(), RememberedOptions.load(directory)));
        return 0;
    }

    /** Ending a node that is not running succeeds, so that clean-up code need not ask first. */
    private static int end(NodeDirectory directory, boolean kill) throws IOException {
        if (!Files.isDirectory(directory.root())) {
            throw new Refusal("there is no directory " + directory + ". Give the --dir that start was given.");
        }
        Optional<NodeProcess> node = NodeProcess.find(directory);
        long logBytes = directory.systemLog().toFile().length();
        if (node.isEmpty()) {
            System.out.println("No node is running in " + directory + ".");
        } else if (kill) {
            node.get().kill();
            System.out.println("Killed the node in " + directory + ".");
        } else {
            node.get().stop();
            System.out.println("Stopped the node in " + directory + ".");
        }
        Files.deleteIfExists(directory.pidFile());
        if (NodeDirectory.readFrom(directory.systemLog(), logBytes).contains(StoppedNode.NOT_SAVED)) {
            throw new Refusal("its heap " + StoppedNode.NOT_SAVED + " " + directory.systemLog()
                    + " says why. Remove the cause, then start the node and stop it again.");
        }
        return 0;
    }

    private static String describe(NodeDirectory directory, NodeProcess node, NodeOptions options) {
        return "the node in " + directory + " (pid " + node.pid() + "): " + new Ports(options) + ", "
                + (options.isStock() ? "plain Cassandra" : "heap in " + options.heap(directory)) + ".";
    }
}
