package io.cassandrapmem.local;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The words of a command line that have not been taken yet. A value may follow its option, or an equals sign. */
public final class Arguments {
    private final List<String> words;

    public Arguments(String... words) {
        this.words = new ArrayList<>(List.of(words));
    }

    public boolean takeFlag(String option) {
        return words.removeIf(option::equals);
    }

    /** Takes every occurrence of an option, and returns the values in order. */
    List<String> takeAll(String option) {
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
        if (values.contains("")) {
            throw new Refusal(option + " needs a value. See --help.");
        }
        return values;
    }

    public Optional<String> takeLast(String option) {
        return takeAll(option).stream().reduce((earlier, later) -> later);
    }

    NodeDirectory takeDirectory() {
        return takeLast("--dir")
                .filter(path -> !path.startsWith("--"))
                .map(path -> new NodeDirectory(Path.of(path)))
                .orElseThrow(() -> new Refusal("--dir D is required, where D is the node's directory. See --help."));
    }

    /** Takes all that is left: one word for each name, or more for a last name that ends in dots. */
    public List<String> takeOperands(String... names) {
        Optional<String> option =
                words.stream().filter(word -> word.startsWith("-")).findFirst();
        if (option.isPresent()) {
            throw new Refusal("unknown option '" + option.get() + "'. See --help.");
        }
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

    public void requireNoneLeft() {
        if (!words.isEmpty()) {
            throw new Refusal("unknown option '" + words.get(0) + "'. See --help.");
        }
    }
}
