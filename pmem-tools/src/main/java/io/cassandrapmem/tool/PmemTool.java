package io.cassandrapmem.tool;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Command;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.storage.format.FormatException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;

/** Runs the subcommand that the first argument names. */
public final class PmemTool {
    private static final Map<String, Supplier<Subcommand>> SUBCOMMANDS = new TreeMap<>(Map.of(
            "status",
            StatusCommand::new,
            "doctor",
            DoctorCommand::new,
            "info",
            InfoCommand::new,
            "check",
            CheckCommand::new,
            "export",
            ExportCommand::new,
            "reset",
            ResetCommand::new,
            "restore",
            RestoreCommand::new,
            "join",
            JoinCommand::new,
            "spill",
            () -> MoveCommand.SPILL,
            "absorb",
            () -> MoveCommand.ABSORB));

    private PmemTool() {}

    public static void main(String[] args) {
        System.exit(Command.exitStatusOf(() -> {
            run(new Console(System.out, System.err), args);
            return 0;
        }));
    }

    static void run(Console console, String... args) throws IOException {
        Supplier<Subcommand> subcommand = args.length == 0 ? null : SUBCOMMANDS.get(args[0].strip());
        if (subcommand == null) {
            throw new Refusal((args.length == 0
                            ? "no command was given."
                            : "unknown command '" + args[0] + "'."
                                    + UserInput.suggestion(args[0], SUBCOMMANDS.keySet()))
                    + " The commands are " + String.join(", ", SUBCOMMANDS.keySet()) + ". See --help.");
        }
        try {
            subcommand.get().run(new Arguments(Arrays.copyOfRange(args, 1, args.length)), console);
        } catch (HeapException | FormatException e) {
            throw new Refusal(String.valueOf(e.getMessage()), e);
        }
    }
}
