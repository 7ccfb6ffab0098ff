package io.cassandrapmem.local;

import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.HelpOption;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.TlsOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.cassandra.tools.NodeTool;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Unmatched;

/** The program behind {@code scripts/nodetool}: Cassandra's nodetool, pointed at the JMX port of a local node. */
@Command(
        name = "scripts/nodetool",
        customSynopsis = "scripts/nodetool --dir D ARGS...",
        description = {
            "Runs Cassandra's nodetool against the node that scripts/node started in D.",
            "\"scripts/nodetool help\" lists nodetool's own commands."
        })
public final class NodetoolCommand implements Action {
    @Mixin
    HelpOption help;

    @Option(names = "--dir", paramLabel = "D", description = "The node's directory.")
    Optional<Path> root = Optional.empty();

    @Mixin
    TlsOptions tls;

    @Unmatched
    List<String> forNodetool = new ArrayList<>();

    public static void main(String[] args) {
        Program.runAndExit(new NodetoolCommand(), args);
    }

    @Override
    public void run(Console console) throws IOException {
        List<String> words = new ArrayList<>();
        boolean listsCommands = forNodetool.indexOf("help") == 0;
        if (!listsCommands) {
            NodeDirectory directory = new NodeDirectory(root.orElseThrow(
                    () -> new Refusal("--dir D is required, where D is the node's directory. See --help.")));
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
        tls.apply();
        words.addAll(forNodetool);
        // NodeTool.main exits the JVM with nodetool's own status.
        NodeTool.main(words.toArray(new String[0]));
    }
}
