package io.cassandrapmem.tool;

import com.google.common.collect.Lists;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import java.io.IOException;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.ToLongBiFunction;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code spill} and {@code absorb}: moves tables of a running node, one after the other, and waits for each. */
abstract class MoveCommand implements Action {
    private static final int PROGRESS_SECONDS = 2;

    @Mixin
    NodeAddress address;

    @Parameters(
            paramLabel = "[KEYSPACE [TABLE...]]",
            hideParamSyntax = true,
            description =
                    "The tables. With no TABLE, all of the keyspace's tables; with no KEYSPACE, all tables in heaps.")
    List<String> operands = new ArrayList<>();

    private final String doing;
    private final String outcome;
    private final BiConsumer<ControlMBean, String> move;
    private final ToLongBiFunction<ControlMBean, String> bytesLeft;

    @Command(
            name = "spill",
            description =
                    "Moves tables' rows from the heap of a running node to SSTables. New writes still go to the heap.")
    static final class Spill extends MoveCommand {
        Spill() {
            super(
                    "Spilling",
                    "is in SSTables, until `pmemtool absorb`",
                    ControlMBean::spill,
                    ControlMBean::bytesToSpill);
        }
    }

    @Command(name = "absorb", description = "Moves tables' SSTables into the heap of a running node.")
    static final class Absorb extends MoveCommand {
        Absorb() {
            super("Absorbing", "is in the heap", ControlMBean::absorb, ControlMBean::bytesToAbsorb);
        }
    }

    private MoveCommand(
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
    public void run(Console console) throws IOException {
        try (RunningNode node = address.connect()) {
            for (String table : select(node.control.getTables(), operands)) {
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
                console.note(
                        doing + " " + table + ": " + Sizes.format(bytesLeft.applyAsLong(control, table)) + " to go");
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

    /**
     * Returns those of {@code tables} that the operands name.
     *
     * @param operands nothing, a keyspace, a keyspace and some of its tables, or tables as {@code keyspace.table}
     */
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
            throw new Refusal("'" + String.join(" ", operands)
                    + "' names something other than tables in a heap without a disk copy, which are "
                    + (tables.isEmpty() ? "none" : String.join(", ", tables)) + ". See --help.");
        }
        return named;
    }
}
