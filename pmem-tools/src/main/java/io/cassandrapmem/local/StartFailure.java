package io.cassandrapmem.local;

import io.cassandrapmem.config.UserInput;
import java.lang.reflect.Field;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.Config;

/** Extracts the cause of a failed start from the node's output and log. */
final class StartFailure {
    /** What CassandraDaemon.activate prints last, for any exception. */
    private static final Pattern EXCEPTION =
            Pattern.compile("Exception \\((\\S+)\\) encountered during startup: (.*)", Pattern.DOTALL);

    private static final Pattern CAUSE = Pattern.compile("^Caused by: (.*)", Pattern.MULTILINE);
    /**
     * Matches an error in the layout of config/logback-node.xml. A failed start-up check is reported only in the log.
     */
    private static final Pattern LOGGED_ERROR = Pattern.compile("^ERROR \\[main] .*? - (.*)", Pattern.MULTILINE);

    private static final Pattern UNKNOWN_SETTING = Pattern.compile("Please remove properties \\[(\\w+)");

    private static final int SIGNAL_STATUS = 128;
    private static final int MAX_JVM_LINES = 5;

    private StartFailure() {}

    /** {@code log} is the part of system.log that this start wrote. */
    static String cause(int exitStatus, String stdout, String stderr, String log) {
        Optional<MatchResult> exception = last(EXCEPTION, stdout);
        if (exception.isPresent()) {
            String type = exception.get().group(1);
            String message = exception.get().group(2).strip();
            return (type.endsWith(".ConfigurationException") ? message + suggestionFor(message) : type + ": " + message)
                    + last(CAUSE, stderr)
                            .map(cause -> cause.group(1))
                            .filter(cause -> !message.contains(cause))
                            .map(cause -> " (" + cause + ")")
                            .orElse("");
        }
        if (exitStatus > SIGNAL_STATUS) {
            return "it was ended by signal " + (exitStatus - SIGNAL_STATUS) + ".";
        }
        return last(LOGGED_ERROR, log).map(error -> error.group(1)).orElseGet(() -> {
            String jvmOutput = (stdout + stderr)
                    .lines()
                    .filter(line -> !line.startsWith("WARNING: "))
                    .limit(MAX_JVM_LINES)
                    .collect(Collectors.joining(" "));
            return jvmOutput.isBlank() ? "it exited with status " + exitStatus + "." : jvmOutput;
        });
    }

    private static String suggestionFor(String message) {
        return last(UNKNOWN_SETTING, message)
                .map(setting -> "."
                        + UserInput.suggestion(
                                setting.group(1),
                                Stream.of(Config.class.getFields())
                                        .map(Field::getName)
                                        .collect(Collectors.toList())))
                .orElse("");
    }

    private static Optional<MatchResult> last(Pattern pattern, String text) {
        return pattern.matcher(text).results().reduce((earlier, later) -> later);
    }
}
