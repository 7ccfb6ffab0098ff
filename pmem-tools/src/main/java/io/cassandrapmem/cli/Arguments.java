package io.cassandrapmem.cli;

import io.cassandrapmem.config.UserInput;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The words of a command line that have not been taken yet. A value may follow its option, or an equals sign. */
public final class Arguments {
    private final List<String> words;
    private final Set<String> knownOptions = new HashSet<>();

    public Arguments(String... words) {
        // A command line from a file that was saved on Windows ends in a carriage return.
        this.words = Stream.of(words).map(word -> word.replaceFirst("\r$", "")).collect(Collectors.toList());
    }

    /** Absolute, with {@code ~} expanded as the shell does not after an equals sign. */
    public static Path path(String typed) {
        try {
            return UserInput.path(typed, System.getenv().getOrDefault("HOME", System.getProperty("user.home")))
                    .toAbsolutePath()
                    .normalize();
        } catch (InvalidPathException e) {
            throw new Refusal("'" + typed + "' is not a path: " + e.getReason() + ".", e);
        }
    }

    public boolean takeFlag(String option) {
        knownOptions.add(option);
        return words.removeIf(option::equals);
    }

    /** Takes every occurrence of an option, and returns the values in order. */
    public List<String> takeAll(String option) {
        knownOptions.add(option);
        List<String> values = new ArrayList<>();
        int at = 0;
        while (at < words.size()) {
            if (words.get(at).startsWith(option + "=")) {
                values.add(words.remove(at).substring(option.length() + 1));
            } else if (words.get(at).equals(option)) {
                words.remove(at);
                values.add(at < words.size() ? words.remove(at) : "");
            } else {
                at++;
            }
        }
        if (values.stream().anyMatch(value -> UserInput.value(value).isEmpty())) {
            throw new Refusal(option + " needs a value. See --help.");
        }
        return values;
    }

    public Optional<String> takeLast(String option) {
        return takeAll(option).stream().reduce((earlier, later) -> later);
    }

    public Optional<Path> takePath(String option) {
        Optional<String> value = takeLast(option);
        if (value.filter(word -> word.startsWith("--")).isPresent()) {
            throw new Refusal(option + " needs a value. See --help.");
        }
        return value.map(Arguments::path);
    }

    /** Takes every occurrence of an option whose value is KEY=VALUE. */
    public List<Map.Entry<String, String>> takePairs(String option) {
        List<Map.Entry<String, String>> pairs = new ArrayList<>();
        for (String pair : takeAll(option)) {
            int equals = pair.indexOf('=');
            if (equals <= 0) {
                throw new Refusal(option + " takes KEY=VALUE, not '" + pair + "'.");
            }
            pairs.add(Map.entry(UserInput.key(pair.substring(0, equals)), pair.substring(equals + 1)));
        }
        return pairs;
    }

    /** Takes all that is left: one word for each name, or more for a last name that ends in dots. */
    public List<String> takeOperands(String... names) {
        requireNoOptionLeft();
        boolean tooMany = words.size() > names.length && !names[names.length - 1].endsWith("...");
        if (words.size() < names.length || tooMany || words.contains("")) {
            throw new Refusal("this command takes " + String.join(" ", names) + ". See --help.");
        }
        List<String> operands = remaining();
        words.clear();
        return operands;
    }

    public List<String> remaining() {
        return List.copyOf(words);
    }

    public void requireNoOptionLeft() {
        words.stream().filter(word -> word.startsWith("-")).findFirst().ifPresent(this::refuse);
    }

    public void requireNoneLeft() {
        words.stream().findFirst().ifPresent(this::refuse);
    }

    private void refuse(String word) {
        throw new Refusal("unknown option '" + word + "'."
                + UserInput.suggestion(word.replaceFirst("=.*", ""), knownOptions) + " See --help.");
    }
}
