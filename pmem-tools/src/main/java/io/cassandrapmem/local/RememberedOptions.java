package io.cassandrapmem.local;

import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.yaml.snakeyaml.error.YAMLException;

/**
 * The file in which a node keeps its options. The file also records the path of the node's directory. When the directory
 * has been moved or copied, options that point into the old path are rewritten to the new path, so that a copy never
 * opens the original's heap.
 */
final class RememberedOptions {
    private static final String DIRECTORY = "directory";
    private static final String OPTIONS = "options";

    private RememberedOptions() {}

    static String render(NodeDirectory directory, NodeOptions options) {
        Map<String, Object> file = new LinkedHashMap<>();
        file.put(DIRECTORY, directory.toString());
        file.put(OPTIONS, options.toArguments());
        return YamlText.render(file);
    }

    /** Returns the defaults for a node that has never started. */
    static NodeOptions load(NodeDirectory directory) throws IOException {
        NodeOptions options = new NodeOptions();
        Path path = directory.rememberedOptions();
        if (Files.exists(path)) {
            try {
                options.update(parse(Files.readString(path), directory));
            } catch (YAMLException | Refusal e) {
                throw new Refusal(path + " is damaged. Delete it, and give start all of the node's options again.", e);
            }
        }
        return options;
    }

    private static StartOptions parse(String text, NodeDirectory directory) {
        Map<?, ?> file = YamlText.mapAt(YamlText.parse(text));
        Object formerDirectory = file.get(DIRECTORY);
        Object options = file.get(OPTIONS);
        if (!(formerDirectory instanceof String) || !(options instanceof List)) {
            throw new YAMLException("expected a directory and a list of options");
        }
        Pattern formerPath =
                Pattern.compile("(?<![\\w/.-])" + Pattern.quote((String) formerDirectory) + "(?=$|[/,'\"\\]}])");
        String presentPath = Matcher.quoteReplacement(directory.toString());
        List<?> words = (List<?>) options;
        return Program.populate(
                new StartOptions(),
                words.stream()
                        .map(word -> formerPath.matcher(String.valueOf(word)).replaceAll(presentPath))
                        .toArray(String[]::new));
    }
}
