package io.cassandrapmem.cli;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.storage.format.FormatException;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.commons.lang3.StringUtils;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.TypeConversionException;
import picocli.CommandLine.UnmatchedArgumentException;

/** Parses a command line and runs the {@link Action} that it names. A failure is one message on standard error, and exit status 1. */
public final class Program {
    private static final int HELP_COLUMNS = 120;

    private Program() {}

    /** Runs a command, and exits the JVM. */
    public static void runAndExit(Object command, String... args) {
        try {
            System.exit(run(command, new Console(System.out, System.err), args));
        } catch (Refusal e) {
            System.err.println("error: " + e.getMessage());
        } catch (AccessDeniedException e) {
            System.err.println("error: no permission to use " + e.getFile() + ". Run as the user who owns the node.");
        } catch (IOException e) {
            System.err.println("error: cannot use a file: " + e);
        }
        System.exit(1);
    }

    /**
     * Runs a command, or prints its help.
     *
     * @param command an {@link Action}, or an object whose subcommands are actions
     * @return the exit status
     */
    public static int run(Object command, Console console, String... args) throws IOException {
        List<CommandLine> named = parse(command, args);
        CommandLine innermost = Iterables.getLast(named);
        if (named.stream().anyMatch(CommandLine::isUsageHelpRequested)) {
            console.print(innermost.getUsageMessage(CommandLine.Help.Ansi.OFF).stripTrailing());
            return 0;
        }
        if (!innermost.getSubcommands().isEmpty()) {
            throw new Refusal("no command was given. The commands are "
                    + String.join(", ", innermost.getSubcommands().keySet()) + ". See --help.");
        }
        Action action = innermost.getCommand();
        try {
            action.run(console);
        } catch (HeapException | FormatException | ConfigurationException e) {
            throw new Refusal(String.valueOf(e.getMessage()), e);
        }
        return action.exitStatus();
    }

    /** Sets the annotated fields of {@code options} from a command line, and returns {@code options}. */
    public static <T> T populate(T options, String... args) {
        parse(options, args);
        return options;
    }

    /** Returns the command, followed by the subcommand that the arguments name, if any. */
    private static List<CommandLine> parse(Object command, String... args) {
        CommandLine parser = new CommandLine(command)
                .registerConverter(String.class, Program::nonEmpty)
                .registerConverter(Path.class, Program::path)
                .registerConverter(KeyValue.class, KeyValue::parse)
                .setExpandAtFiles(false)
                .setOverwrittenOptionsAllowed(true)
                // No argument can hold a NUL, so "--" is an ordinary argument and reaches nodetool.
                .setEndOfOptionsDelimiter("\0")
                .setUsageHelpWidth(HELP_COLUMNS)
                .setUsageHelpLongOptionsMaxWidth(HELP_COLUMNS / 4);
        // A command line from a file that was saved on Windows ends in a carriage return.
        String[] words =
                Stream.of(args).map(word -> word.replaceFirst("\r$", "")).toArray(String[]::new);
        try {
            return parser.parseArgs(words).asCommandLineList();
        } catch (ParameterException e) {
            throw new Refusal(StringUtils.uncapitalize(describe(e)) + " See --help.", e);
        }
    }

    /** Reports a misspelled option, rather than the required option that is missing because of the misspelling. */
    private static String describe(ParameterException problem) {
        CommandLine command = problem.getCommandLine();
        if (command.getUnmatchedArguments().isEmpty() || command.isUnmatchedArgumentsAllowed()) {
            return String.valueOf(problem.getMessage()).replaceFirst("\\.?$", ".");
        }
        String word = command.getUnmatchedArguments().get(0);
        String kind = word.startsWith("-") ? "option" : command.getSubcommands().isEmpty() ? "argument" : "command";
        List<String> suggestions = new UnmatchedArgumentException(command, List.of(word)).getSuggestions();
        return "unknown " + kind + " '" + word + "'."
                + (suggestions.isEmpty() ? "" : " Did you mean " + String.join(" or ", suggestions) + "?");
    }

    private static String nonEmpty(String typed) {
        if (UserInput.value(typed).isEmpty()) {
            throw new TypeConversionException("the value is empty");
        }
        return typed;
    }

    private static Path path(String typed) {
        if (typed.startsWith("--")) {
            throw new TypeConversionException("'" + typed + "' is an option, and a path is missing before it");
        }
        try {
            return UserPath.of(nonEmpty(typed));
        } catch (Refusal e) {
            throw new TypeConversionException(e.getMessage());
        }
    }
}
