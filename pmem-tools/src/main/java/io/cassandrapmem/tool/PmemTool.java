package io.cassandrapmem.tool;

import io.cassandrapmem.cli.HelpOption;
import io.cassandrapmem.cli.Program;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** The program behind {@code scripts/pmemtool}. Each subcommand is a class of its own. */
@Command(
        name = "scripts/pmemtool",
        description = "Inspects, moves and rescues the rows in heaps, on this machine.",
        footer = {
            "",
            "\"scripts/pmemtool COMMAND --help\" lists a command's options.",
            "On a stopped node only reset, refill and restore change files, and they delete no rows."
        },
        subcommands = {
            StatusCommand.class,
            MoveCommand.Spill.class,
            MoveCommand.Absorb.class,
            EstimateCommand.class,
            ResizeCommand.class,
            RestoreCommand.class,
            RefillCommand.class,
            JoinCommand.class,
            DoctorCommand.class,
            InfoCommand.class,
            CheckCommand.class,
            ExportCommand.class,
            ResetCommand.class
        })
public final class PmemTool {
    static final String HEAP_DIR_HELP = "The `directory` of the heap's memtable configuration.";

    @Mixin
    HelpOption help;

    public static void main(String[] args) {
        Program.runAndExit(new PmemTool(), args);
    }
}
