package io.cassandrapmem.tool;

import static org.apache.cassandra.io.util.FileUtils.stringifyFileSize;

import com.google.common.collect.Lists;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import java.io.IOException;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.ToLongBiFunction;
import java.util.stream.Collectors;

/** {@code spill} and {@code absorb}: moves tables of a running node, one after the other, and waits for each. */
@SuppressWarnings("ImmutableEnumChecker") // Its functions are method references.
enum MoveCommand implements Subcommand {
    SPILL("Spilling", "is in SSTables, until `pmemtool absorb`", ControlMBean::spill, ControlMBean::bytesToSpill),
    ABSORB("Absorbing", "is in the heap", ControlMBean::absorb, ControlMBean::bytesToAbsorb);

    private static final int PROGRESS_SECONDS = 2;

    private final String doing;
    private final String outcome;
    private final BiConsumer<ControlMBean, String> move;
    private final ToLongBiFunction<ControlMBean, String> bytesLeft;

    MoveCommand(
            String doing,
            String outcome,
            BiConsumer<ControlMBean, String> move,
            ToLongBiFunction<ControlMBean, String> bytesLeft) {
        this.doing = doing;
        this.outcome = outcome;
        this.move = move;
        this.bytesLeft = bytesLeft;
    }

    @Override
    public void run(Arguments arguments, Console console) throws IOException {
        try (RunningNode node = new RunningNode(arguments, arguments::requireNoOptionLeft)) {
            for (String table : select(node.control.getTables(), arguments.remaining())) {
                move(node.control, table, console);
                console.print(table + " " + outcome + ".");
            }
        }
    }

    private void move(ControlMBean control, String table, Console console) {
        CompletableFuture<?> moving = CompletableFuture.runAsync(() -> move.accept(control, table));
        try {
            while (moving.thenApply(done -> false)
                    .completeOnTimeout(true, PROGRESS_SECONDS, TimeUnit.SECONDS)
                    .join()) {
                console.note(doing + " " + table + ": " + stringifyFileSize(bytesLeft.applyAsLong(control, table))
                        + " to go");
            }
        } catch (CompletionException | UndeclaredThrowableException e) {
            Throwable cause = e.getCause();
            throw new Refusal(
                    cause instanceof IllegalStateException || cause instanceof IllegalArgumentException
                            ? String.valueOf(cause.getMessage())
                            : "the node stopped answering. No row is lost; run this again once it is back.",
                    e);
        }
    }

    /** The operands are none, a keyspace, a keyspace and its tables, or tables as {@code keyspace.table}. */
    static List<String> select(List<String> tables, List<String> operands) {
        if (operands.isEmpty()) {
            return tables;
        }
        String first = operands.get(0);
        List<String> named = first.contains(".")
                ? operands
                : operands.size() > 1
                        ? Lists.transform(operands.subList(1, operands.size()), table -> first + "." + table)
                        : tables.stream()
                                .filter(table -> table.startsWith(first + "."))
                                .collect(Collectors.toList());
        if (named.isEmpty() || !tables.containsAll(named)) {
            throw new Refusal(
                    "'" + String.join(" ", operands) + "' names something other than tables in a heap, which are "
                            + (tables.isEmpty() ? "none" : String.join(", ", tables)) + ". See --help.");
        }
        return named;
    }
}
