package io.cassandrapmem.cli;

import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** A picocli mixin that gives {@code --help} to a command and to all its subcommands. */
public final class HelpOption {
    @Option(names = "--help", usageHelp = true, scope = ScopeType.INHERIT, description = "Prints this text.")
    boolean requested;
}
