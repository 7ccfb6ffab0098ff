package io.cassandrapmem.tool;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Throwables;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.ToLongBiFunction;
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
            for (String table : TableNames.select(node.control.getTables(), TableNames.IN_A_HEAP, operands)) {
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
        } catch (CompletionException e) {
            Throwables.throwIfInstanceOf(requireNonNull(e.getCause()), Refusal.class);
            throw e;
        }
    }
}
