package io.cassandrapmem.tool;

import com.google.common.collect.Iterables;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.UserPath;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.node.lifecycle.StoppedNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * Restores a table of a running node from a snapshot. For a stopped node, records whether the SSTables in a table's
 * folder are to replace the rows in the heap or be merged with them at the next start.
 */
@Command(
        name = "restore",
        customSynopsis = {
            "scripts/pmemtool restore [NODE OPTIONS] KEYSPACE TABLE SNAPSHOT",
            "       scripts/pmemtool restore --replace FOLDER",
            "       scripts/pmemtool restore --merge FOLDER"
        },
        description = {
            "Gives a table of a running node the rows of a snapshot, and saves its present rows as another snapshot.",
            "--replace and --merge are for a stopped node whose start was refused for files in a table's folder. The next start carries the choice out."
        })
final class RestoreCommand implements Action {
    @Mixin
    NodeAddress address;

    @Parameters(
            paramLabel = "KEYSPACE TABLE SNAPSHOT",
            hideParamSyntax = true,
            description = "The table, and a snapshot's tag or the path of a folder with SSTables.")
    List<String> operands = new ArrayList<>();

    @Option(
            names = "--replace",
            paramLabel = "FOLDER",
            description =
                    "Makes the folder's SSTables the whole table, and saves the table's rows in the heap as a snapshot.")
    Optional<Path> replace = Optional.empty();

    @Option(
            names = "--merge",
            paramLabel = "FOLDER",
            description = "Adds the folder's SSTables to the table's rows in the heap.")
    Optional<Path> merge = Optional.empty();

    @Override
    public void run(Console console) throws IOException {
        if (replace.isPresent() && merge.isPresent()) {
            throw new Refusal("give --replace or --merge, not both.");
        }
        if (replace.isPresent() || merge.isPresent()) {
            if (address.isGiven() || !operands.isEmpty()) {
                throw new Refusal("--replace and --merge take a table's folder and nothing else. See --help.");
            }
            choose(replace.or(() -> merge).orElseThrow(), replace.isPresent(), console);
        } else {
            restore(console);
        }
    }

    private void restore(Console console) throws IOException {
        boolean isQualified = !operands.isEmpty() && operands.get(0).contains(".");
        if (operands.size() != (isQualified ? 2 : 3)) {
            throw new Refusal("this command takes KEYSPACE TABLE SNAPSHOT. See --help.");
        }
        String typed = Iterables.getLast(operands);
        String snapshot = typed.contains("/") ? UserPath.of(typed).toString() : UserInput.value(typed);
        try (RunningNode node = address.connect()) {
            String table = Iterables.getOnlyElement(TableNames.select(
                    node.control.getTables(), TableNames.IN_A_HEAP, operands.subList(0, operands.size() - 1)));
            String saved = node.control.restore(table, snapshot);
            console.print(table + " has the rows of " + snapshot + " on this node. Its former rows are in the snapshot "
                    + saved + ".");
        }
    }

    private static void choose(Path folder, boolean replace, Console console) throws IOException {
        Path keyspace = folder.getParent();
        Path data = keyspace == null ? null : keyspace.getParent();
        if (data == null
                || !Files.isDirectory(folder.resolveSibling("."))
                || !folder.getFileName().toString().matches("\\w+-\\p{XDigit}{32}")) {
            throw new Refusal(folder + " is not a table's folder. Give the one that the refused start has named.");
        }
        OfflineHeap.requireNoProcessIn(List.of(data));
        if (replace) {
            StoppedNode.replaceAtNextStart(folder);
            console.print(
                    "At the next start, the table's SSTables become the whole table, and its rows in the heap a snapshot.");
        } else {
            StoppedNode.mergeAtNextStart(folder);
            console.print("At the next start, the table's SSTables join its rows in the heap.");
        }
    }
}
