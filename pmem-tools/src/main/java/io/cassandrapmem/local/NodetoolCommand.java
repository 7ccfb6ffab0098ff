package io.cassandrapmem.local;

import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Command;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.tools.NodeTool;

/** The program behind {@code scripts/nodetool}: Cassandra's nodetool, pointed at the JMX port of a local node. */
public final class NodetoolCommand {
    private NodetoolCommand() {}

    public static void main(String[] args) {
        System.exit(Command.exitStatusOf(() -> run(args)));
    }

    private static int run(String[] args) throws IOException {
        List<String> words = new ArrayList<>();
        Arguments arguments = new Arguments(args);
        if (args.length == 0 || !args[0].equals("help")) {
            NodeDirectory directory = NodeDirectory.take(arguments);
            if (NodeProcess.find(directory).isEmpty()) {
                throw new Refusal("no node is running in " + directory + ". Start it with scripts/node.");
            }
            int port = new Ports(RememberedOptions.load(directory)).jmx();
            words.addAll(List.of("--host", Ports.JMX_ADDRESS, "--port", Integer.toString(port)));
            // A few of nodetool's commands read the node's configuration.
            System.setProperty(
                    "cassandra.config", directory.cassandraYaml().toUri().toString());
            System.setProperty("cassandra.storagedir", directory.toString());
        }
        words.addAll(arguments.remaining());
        // It exits by itself, with nodetool's status.
        NodeTool.main(words.toArray(new String[0]));
        return 0;
    }
}
