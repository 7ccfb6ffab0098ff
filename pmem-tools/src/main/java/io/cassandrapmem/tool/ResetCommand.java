package io.cassandrapmem.tool;

import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.local.LocalNode;
import io.cassandrapmem.node.lifecycle.HeapReset;
import io.cassandrapmem.node.lifecycle.StoppedNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Finds a stopped node's heap and its records, {@linkplain HeapReset resets} them, and prints the operator's next steps. */
@Command(
        name = "reset",
        customSynopsis = {
            "scripts/pmemtool reset [--configuration NAME] HEAP_DIR DATA_DIR...",
            "       scripts/pmemtool reset [--configuration NAME] --dir D"
        },
        description =
                "Sets a stopped node's heap aside, so that the node can start empty and be refilled from replicas.")
final class ResetCommand implements Action {
    @Parameters(
            paramLabel = "HEAP_DIR DATA_DIR...",
            hideParamSyntax = true,
            description =
                    "The heap's `directory`, then the node's data_file_directories and any local_system_data_file_directory.")
    List<Path> operands = new ArrayList<>();

    @Option(names = "--dir", paramLabel = "D", description = "The directory of a node that scripts/node started.")
    Optional<Path> root = Optional.empty();

    @Option(
            names = "--configuration",
            paramLabel = "NAME",
            description = "The heap's memtable configuration, if the node has several.")
    Optional<String> configuration = Optional.empty();

    @Override
    public void run(Console console) throws IOException {
        if (root.isPresent() ? !operands.isEmpty() : operands.size() < 2) {
            throw new Refusal("this command takes either HEAP_DIR DATA_DIR... or --dir D. See --help.");
        }
        if (root.isPresent()) {
            LocalNode node = new LocalNode(root.get());
            if (node.isRunning()) {
                throw new Refusal("the node in " + node.root() + " is running. Stop it first.");
            }
            String name = configuration.orElse("pmem");
            reset(name, node.heap(name), node.dataDirectories(), console);
            printSteps(
                    name,
                    node.dataDirectories(),
                    console,
                    "scripts/nodetool --dir " + node.root(),
                    "scripts/pmemtool join --dir " + node.root(),
                    "scripts/pmemtool refill --dir " + node.root(),
                    options -> "scripts/node start --dir " + node.root() + options.replaceAll("(^| )-D", " --jvm -D"));
        } else {
            List<Path> data = operands.subList(1, operands.size());
            requireDataDirectories(data);
            String name = configurationName(configuration, data);
            reset(name, operands.get(0), data, console);
            printSteps(
                    name,
                    data,
                    console,
                    "nodetool",
                    "pmemtool join",
                    "cassandra " + HeapReset.UNATTENDED,
                    options -> "cassandra " + options);
        }
    }

    private static void requireDataDirectories(List<Path> data) {
        if (data.stream().noneMatch(directory -> Files.isDirectory(directory.resolve("system")))
                && new StoppedNode(data).heaps().isEmpty()) {
            throw new Refusal("no node has its data in " + data + ". Give the data_file_directories of cassandra.yaml,"
                    + " and its local_system_data_file_directory if it has one."
                    + " A new node needs no reset, only an empty directory for its heap.");
        }
    }

    private static String configurationName(Optional<String> given, List<Path> data) {
        List<String> known = new StoppedNode(data).heaps();
        if (given.isPresent() && (known.isEmpty() || known.contains(given.get()))) {
            return given.get();
        }
        if (given.isEmpty() && known.size() == 1) {
            return known.get(0);
        }
        throw new Refusal("the node has records of " + (known.isEmpty() ? "no heap" : "the heaps " + known)
                + ". Name the heap's memtable configuration with --configuration.");
    }

    private static void reset(String name, Path heap, List<Path> data, Console console) throws IOException {
        // The heap's lock does not show that the node has stopped: the heap may be gone, or the user may name another
        // heap.
        OfflineHeap.requireNoProcessIn(data);
        List<Path> folders = HeapReset.run(name, new HeapPath(heap), data);
        console.print("The node will start with an empty heap for memtable configuration '" + name + "'.");
        folders.forEach(folder -> console.print("Set aside: " + folder));
    }

    private static void printSteps(
            String name,
            List<Path> data,
            Console console,
            String nodetool,
            String join,
            String refill,
            UnaryOperator<String> start) {
        StoppedNode node = new StoppedNode(data);
        if (!node.heapsAwaitingRefill().contains(name)) {
            console.print(
                    "No refill is needed: the heap had a disk copy, or the data directories have no record of it and count"
                            + " as new or restored. Start the node as usual.");
            return;
        }
        List<String> keyspaces = node.keyspacesIn(name);
        String repairs = (keyspaces.isEmpty()
                        ? List.of("KEYSPACE    (for each keyspace with a table in this heap)")
                        : keyspaces)
                .stream()
                        .map(keyspace -> "  " + nodetool + " repair --full " + keyspace)
                        .collect(Collectors.joining("\n"));
        Stream.of(
                        "At that start, the SSTables of its tables become a snapshot: they may hold rows whose tombstones",
                        "were in the heap. Until it has joined the ring again, the node starts only out of service.",
                        "",
                        "To refill it from replicas, which the node then does by itself:",
                        "  " + refill,
                        "Or step by step:",
                        "  " + start.apply(HeapReset.OUT_OF_SERVICE),
                        repairs,
                        "  " + join,
                        "To restore its tables from a backup instead, do that now, and start the node as usual.",
                        "If there are no replicas, and it is to serve without the rows:",
                        "  " + start.apply(HeapReset.SERVE_INCOMPLETE),
                        "Either way, leave those JVM options out of later starts, and then delete what was set aside.")
                .forEach(console::print);
    }
}
