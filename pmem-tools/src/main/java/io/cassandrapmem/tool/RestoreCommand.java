package io.cassandrapmem.tool;

import com.google.common.collect.Iterables;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.host.OpenFiles;
import io.cassandrapmem.node.lifecycle.StoppedNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Restores a table of a running node from a snapshot, or tells a stopped node what the files in a table's folder mean. */
final class RestoreCommand implements Subcommand {
    @Override
    public void run(Arguments arguments, Console console) throws IOException {
        Optional<Path> replace = arguments.takePath("--replace");
        Optional<Path> merge = arguments.takePath("--merge");
        if (replace.isPresent() && merge.isPresent()) {
            throw new Refusal("give --replace or --merge, not both.");
        }
        if (replace.isPresent() || merge.isPresent()) {
            arguments.requireNoneLeft();
            choose(replace.or(() -> merge).orElseThrow(), replace.isPresent(), console);
        } else {
            restore(arguments, console);
        }
    }

    private static void restore(Arguments arguments, Console console) throws IOException {
        List<String> operands = new ArrayList<>();
        try (RunningNode node = new RunningNode(arguments, () -> operands.addAll(takeOperands(arguments)))) {
            String typed = operands.remove(operands.size() - 1);
            String snapshot = typed.contains("/") ? Arguments.path(typed).toString() : UserInput.value(typed);
            String table = Iterables.getOnlyElement(MoveCommand.select(node.control.getTables(), operands));
            String saved = node.control.restore(table, snapshot);
            console.print(table + " has the rows of " + snapshot + " on this node. Its former rows are in the snapshot "
                    + saved + ".");
        } catch (IllegalStateException | IllegalArgumentException e) {
            throw new Refusal(String.valueOf(e.getMessage()), e);
        }
    }

    private static List<String> takeOperands(Arguments arguments) {
        List<String> words = arguments.remaining();
        return words.size() == 2 && words.get(0).contains(".")
                ? arguments.takeOperands("KEYSPACE.TABLE", "SNAPSHOT")
                : arguments.takeOperands("KEYSPACE", "TABLE", "SNAPSHOT");
    }

    private static void choose(Path folder, boolean replace, Console console) throws IOException {
        Path keyspace = folder.getParent();
        Path data = keyspace == null ? null : keyspace.getParent();
        if (data == null
                || !Files.isDirectory(folder.resolveSibling("."))
                || !folder.getFileName().toString().matches("\\w+-\\p{XDigit}{32}")) {
            throw new Refusal(folder + " is not a table's folder. Give the one that the refused start has named.");
        }
        Optional<ProcessHandle> user = OpenFiles.processUsing(List.of(data));
        if (user.isPresent()) {
            throw new Refusal("process " + user.get().pid() + " has files open in " + data + ". Stop the node first.");
        }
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
